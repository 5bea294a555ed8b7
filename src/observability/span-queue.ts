import { tracing } from '@opentelemetry/sdk-node';
import type { DestinationName, OnDropped } from './destination.js';

const full = new Error('Spans come faster than the collector takes them.');

/** The SDK's batch processor, with a count of what it would drop in silence. */
export class SpanQueue {
  private readonly processor: tracing.SpanProcessor;
  private waiting = 0;

  constructor(
    private readonly name: DestinationName,
    exporter: tracing.SpanExporter,
    private readonly sizes: { readonly maxExportBatchSize: number; readonly maxQueueSize: number },
    private readonly onDropped: OnDropped,
  ) {
    const counting: tracing.SpanExporter = {
      export: (spans, done) => {
        this.waiting -= spans.length;
        exporter.export(spans, (result) => {
          if (result.error) onDropped(name, spans.length, result.error);
          done(result);
        });
      },
      shutdown: () => exporter.shutdown(),
    };
    this.processor = new tracing.BatchSpanProcessor(counting, sizes);
  }

  add(span: tracing.ReadableSpan): void {
    if (this.waiting >= this.sizes.maxQueueSize) return this.onDropped(this.name, 1, full);
    this.waiting++;
    this.processor.onEnd(span);
  }

  close(): Promise<void> {
    return this.processor.shutdown();
  }
}
