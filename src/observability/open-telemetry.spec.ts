import { trace } from '@opentelemetry/api';
import { tracing } from '@opentelemetry/sdk-node';
import { startCollector } from '../../test/support/collector.js';
import { Span } from '../core/tracing.js';
import { startOpenTelemetry } from './open-telemetry.js';
import { readTraceContext } from './trace-context.js';

const scope = { tenant: 'default', sessionId: 's', runId: 'r', agent: 'a' };
let collector: Awaited<ReturnType<typeof startCollector>>;

beforeEach(async () => {
  collector = await startCollector('http/protobuf');
  process.env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT = `${collector.url}/v1/traces`;
});
afterEach(() => collector.close());

describe('startOpenTelemetry', () => {
  it('holds a whole second of 2,000 turns without dropping a span or changing an id', async () => {
    const tracer = await startOpenTelemetry({ otlp: true, content: false }, () => undefined);
    const spans = Array.from(
      { length: 12_000 },
      () => new Span(tracer, scope, { kind: 'agent' }, readTraceContext('', '')),
    );
    for (const span of spans) span.end({});
    await tracer.close();
    // Shutdown gives up after a while, and a busy machine may still be receiving.
    while (collector.spans.length < spans.length) await new Promise((resolve) => setTimeout(resolve, 20));
    const ids = (list: { traceId: string; spanId: string }[]) => list.map((span) => span.traceId + span.spanId).sort();
    expect(ids(collector.spans)).toEqual(ids(spans));
  });

  it("leaves the global provider to the host application, and keeps out of the host's spans", async () => {
    const tracer = await startOpenTelemetry({ otlp: true, content: false }, () => undefined);
    const host = new tracing.InMemorySpanExporter();
    const provider = new tracing.BasicTracerProvider({ spanProcessors: [new tracing.SimpleSpanProcessor(host)] });
    expect(trace.setGlobalTracerProvider(provider)).toBe(true);

    new Span(tracer, scope, { kind: 'agent' }, readTraceContext('', '')).end({});
    await tracer.close();
    trace.getTracer('host').startSpan('own').end();

    expect(host.getFinishedSpans().map(({ name }) => name)).toEqual(['own']);
    expect(collector.spans.map(({ name }) => name)).toEqual(['invoke_agent a']);
  });
});
