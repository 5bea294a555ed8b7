import { setTimeout as sleep } from 'node:timers/promises';
import { type HrTime, type SpanContext, SpanKind, SpanStatusCode } from '@opentelemetry/api';
import { core, type tracing } from '@opentelemetry/sdk-node';
import type { TelemetrySettings } from '../config/telemetry.js';
import { Span, type TraceContext } from '../core/tracing.js';
import type { Destination, OnDropped } from './destination.js';
import { spanAttributes, spanName } from './gen-ai-conventions.js';
import { forLangfuse, langfuseExporter } from './langfuse.js';
import { batchSizes, createExporter, createResource, createSampler } from './open-telemetry-settings.js';
import { contentAttributes } from './span-content.js';
import { SpanQueue } from './span-queue.js';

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
 * Exports spans by OTLP. Finished spans go straight to the SDK's batch processor: that keeps the core's ids, skips the
 * SDK's copying of attributes, and registers nothing globally, so a host application's own OpenTelemetry setup is left
 * as it is.
 */
export async function startOpenTelemetry(settings: TelemetrySettings, onDropped: OnDropped): Promise<Destination> {
  const samples = createSampler();
  const resource = createResource();
  const sizes = batchSizes(settings.content);
  const otlp = settings.otlp ? new SpanQueue('otlp', await createExporter(), sizes, onDropped) : undefined;
  const langfuse =
    settings.langfuse && new SpanQueue('langfuse', langfuseExporter(settings.langfuse), sizes, onDropped);
  let clockOrigin = performance.timeOrigin;

  return {
    samples,
    readsContent: settings.content,

    start(span) {
      if (!span.sampled) return ignore;
      const { parent } = span;
      const isRoot = !(parent instanceof Span);
      const started = performance.now();
      // The precise clock keeps a run's spans in order, but falls behind the wall clock when a machine sleeps.
      if (isRoot && Math.abs(clockOrigin + started - Date.now()) > maxClockDriftMs) clockOrigin = Date.now() - started;
      const startTime = clockOrigin + started;

      return (outcome, content) => {
        const duration = performance.now() - started;
        const context = contextOf(span, span.spanId, false);
        const attributes = spanAttributes(span, outcome);
        if (content) Object.assign(attributes, contentAttributes(content, outcome.status));
        const finished: tracing.ReadableSpan = {
          name: spanName(span),
          kind: span.operation.kind === 'model' ? SpanKind.CLIENT : SpanKind.INTERNAL,
          spanContext: () => context,
          parentSpanContext: parent.spanId ? contextOf(parent, parent.spanId, isRoot) : undefined,
          startTime: hrTime(startTime),
          endTime: hrTime(startTime + duration),
          duration: hrTime(duration),
          status: outcome.error ? failed : succeeded,
          attributes,
          links: none,
          events: none,
          ended: true,
          resource,
          instrumentationScope,
          droppedAttributesCount: 0,
          droppedEventsCount: 0,
          droppedLinksCount: 0,
        };
        otlp?.add(finished);
        if (langfuse && span.operation.kind !== 'format')
          langfuse.add({ ...finished, attributes: forLangfuse(attributes, span, outcome, startTime) });
      };
    },

    async close() {
      const finished = new AbortController();
      await Promise.race([
        Promise.allSettled([otlp?.close(), langfuse?.close()]),
        sleep(shutdownMs, undefined, finished),
      ]).catch(ignore);
      finished.abort();
    },
  };
}
