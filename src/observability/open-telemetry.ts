import { setTimeout as sleep } from 'node:timers/promises';
import { type HrTime, type SpanContext, SpanKind, SpanStatusCode } from '@opentelemetry/api';
import { core } from '@opentelemetry/sdk-node';
import type { Logger } from '../core/logger.js';
import { Span, type TraceContext, type Tracer } from '../core/tracing.js';
import { spanAttributes, spanName } from './gen-ai-conventions.js';
import {
  createExporter,
  createProcessor,
  createResource,
  createSampler,
  isExportEnabled,
} from './open-telemetry-settings.js';
import { throttledWarning } from './throttled-warning.js';

const shutdownMs = 3000;
const maxClockDriftMs = 20;
const instrumentationScope = { name: 'agent-gateway' };
const succeeded = { code: SpanStatusCode.UNSET };
const failed = { code: SpanStatusCode.ERROR };
const none: never[] = [];
const ignore = (): void => undefined;

const hrTime = (ms: number): HrTime => [Math.floor(ms / 1000), Math.floor((ms % 1000) * 1e6)];

function contextOf({ traceId, sampled, state }: TraceContext, spanId: string, isRemote: boolean): SpanContext {
  const traceState = state ? new core.TraceState(state) : undefined;
  return { traceId, spanId, traceFlags: Number(sampled), traceState, isRemote };
}

/**
 * Exports spans by OTLP, as the OTEL_* variables say. Finished spans go straight to the SDK's batch processor: that
 * keeps the core's ids, skips the SDK's copying of attributes, and registers nothing globally, so a host application's
 * own OpenTelemetry setup is left as it is. Failed exports are logged, at most once a minute.
 */
export async function startOpenTelemetry(logger?: Logger): Promise<Tracer & { shutdown(): Promise<void> }> {
  if (!isExportEnabled()) return { start: () => ignore, shutdown: () => Promise.resolve() };
  const samples = createSampler();
  const resource = createResource();
  const exporter = await createExporter();
  const warn = logger ? throttledWarning(logger, 'Spans could not be exported, and were dropped') : ignore;
  const processor = createProcessor({
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        if (result.error) warn(result.error);
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  });
  let clockOrigin = performance.timeOrigin;

  return {
    samples,

    start(span) {
      if (!span.sampled) return ignore;
      const { parent } = span;
      const isRoot = !(parent instanceof Span);
      const started = performance.now();
      // The precise clock keeps a run's spans in order, but falls behind the wall clock when a machine sleeps.
      if (isRoot && Math.abs(clockOrigin + started - Date.now()) > maxClockDriftMs) clockOrigin = Date.now() - started;
      const startTime = clockOrigin + started;

      return (outcome) => {
        const duration = performance.now() - started;
        const context = contextOf(span, span.spanId, false);
        processor.onEnd({
          name: spanName(span),
          kind: span.operation.kind === 'model' ? SpanKind.CLIENT : SpanKind.INTERNAL,
          spanContext: () => context,
          parentSpanContext: parent.spanId ? contextOf(parent, parent.spanId, isRoot) : undefined,
          startTime: hrTime(startTime),
          endTime: hrTime(startTime + duration),
          duration: hrTime(duration),
          status: outcome.error ? failed : succeeded,
          attributes: spanAttributes(span, outcome),
          links: none,
          events: none,
          ended: true,
          resource,
          instrumentationScope,
          droppedAttributesCount: 0,
          droppedEventsCount: 0,
          droppedLinksCount: 0,
        });
      };
    },

    async shutdown() {
      const finished = new AbortController();
      await Promise.race([processor.shutdown(), sleep(shutdownMs, undefined, finished)]).catch(ignore);
      finished.abort();
    },
  };
}
