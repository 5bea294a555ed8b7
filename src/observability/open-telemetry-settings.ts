import { api, core, resources, tracing } from '@opentelemetry/sdk-node';
import { ConfigurationError } from '../core/errors.js';
import type { TraceContext } from '../core/tracing.js';

function choose<Choice>(variable: string, fallback: string, choices: Record<string, Choice>): Choice {
  const name = core.getStringFromEnv(variable)?.trim().toLowerCase() ?? fallback;
  if (Object.hasOwn(choices, name)) return choices[name] as Choice;
  throw new ConfigurationError(`${variable} is "${name}". Use one of: ${Object.keys(choices).join(', ')}.`);
}

/** The exporter reads its own endpoint, headers, certificates, compression and time-out. */
export async function createExporter(): Promise<tracing.SpanExporter> {
  choose('OTEL_TRACES_EXPORTER', 'otlp', { otlp: true, none: false });
  const forTraces = 'OTEL_EXPORTER_OTLP_TRACES_PROTOCOL';
  const variable = core.getStringFromEnv(forTraces) ? forTraces : 'OTEL_EXPORTER_OTLP_PROTOCOL';
  const load = choose<() => Promise<{ OTLPTraceExporter: new () => tracing.SpanExporter }>>(variable, 'http/protobuf', {
    'http/protobuf': () => import('@opentelemetry/exporter-trace-otlp-proto'),
    'http/json': () => import('@opentelemetry/exporter-trace-otlp-http'),
    grpc: () => import('@opentelemetry/exporter-trace-otlp-grpc'),
  });
  return new (await load()).OTLPTraceExporter();
}

/**
 * One batch is in flight at a time. The SDK's own sizes, 512 and 2,048, are a sixth of a second at 2,000 turns a
 * second. Spans with content are a hundred times as large.
 */
export function batchSizes(withContent: boolean): { maxExportBatchSize: number; maxQueueSize: number } {
  return {
    maxExportBatchSize: core.getNumberFromEnv('OTEL_BSP_MAX_EXPORT_BATCH_SIZE') ?? (withContent ? 32 : 1024),
    maxQueueSize: core.getNumberFromEnv('OTEL_BSP_MAX_QUEUE_SIZE') ?? (withContent ? 2048 : 16_384),
  };
}

/** Only what the operator states. Other detectors call cloud metadata addresses or record the command line. */
export function createResource(): resources.Resource {
  return resources
    .defaultResource()
    .merge(resources.resourceFromAttributes({ 'service.name': 'agent-gateway' }))
    .merge(resources.detectResources({ detectors: [resources.envDetector] }));
}

type Sampler = (caller: TraceContext) => boolean;

function byRatio(): Sampler {
  const ratio = Number(core.getStringFromEnv('OTEL_TRACES_SAMPLER_ARG') ?? 1);
  if (!(ratio >= 0 && ratio <= 1)) throw new ConfigurationError('OTEL_TRACES_SAMPLER_ARG must be from 0 to 1.');
  const sampler = new tracing.TraceIdRatioBasedSampler(ratio);
  return ({ traceId }) =>
    sampler.shouldSample(api.ROOT_CONTEXT, traceId).decision === tracing.SamplingDecision.RECORD_AND_SAMPLED;
}

export function createSampler(): Sampler {
  const parentBased = (root: Sampler) => (caller: TraceContext) => (caller.spanId ? caller.sampled : root(caller));
  return choose<() => Sampler>('OTEL_TRACES_SAMPLER', 'parentbased_always_on', {
    always_on: () => () => true,
    always_off: () => () => false,
    traceidratio: byRatio,
    parentbased_always_on: () => parentBased(() => true),
    parentbased_always_off: () => parentBased(() => false),
    parentbased_traceidratio: () => parentBased(byRatio()),
  })();
}
