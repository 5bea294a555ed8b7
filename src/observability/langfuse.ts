import type { Attributes } from '@opentelemetry/api';
import { OTLPExporterBase } from '@opentelemetry/otlp-exporter-base';
import { createOtlpHttpExportDelegate, httpAgentFactoryFromOptions } from '@opentelemetry/otlp-exporter-base/node-http';
import { ProtobufTraceSerializer, TraceExporterMetricsHelper } from '@opentelemetry/otlp-transformer';
import type { tracing } from '@opentelemetry/sdk-node';
import type { LangfuseSettings } from '../config/telemetry.js';
import { Span, type SpanOutcome } from '../core/tracing.js';

/** Not the SDK's ready-made exporter, which would also send Langfuse another collector's OTEL_EXPORTER_OTLP_HEADERS. */
export function langfuseExporter({ host, publicKey, secretKey }: LangfuseSettings): tracing.SpanExporter {
  const headers = {
    'Content-Type': 'application/x-protobuf',
    Authorization: `Basic ${Buffer.from(`${publicKey}:${secretKey}`).toString('base64')}`,
    // Without it, traces show up ten minutes late.
    'x-langfuse-ingestion-version': '4',
  };
  const options = {
    url: `${host.replace(/\/+$/, '')}/api/public/otel/v1/traces`,
    headers: () => Promise.resolve({ ...headers }),
    agentFactory: httpAgentFactoryFromOptions({ keepAlive: true }),
    compression: 'none',
    concurrencyLimit: 64,
    timeoutMillis: 10_000,
  } as const;
  const component = 'otlp_http_span_exporter';
  return new OTLPExporterBase(
    createOtlpHttpExportDelegate(options, ProtobufTraceSerializer, component, TraceExporterMetricsHelper, undefined),
  );
}

export function forLangfuse(given: Attributes, span: Span, outcome: SpanOutcome, startMs: number): Attributes {
  const { operation, parent } = span;
  // Langfuse adds up a trace's tokens, and an agent's are those of the model calls below it.
  const entries = Object.entries(given).filter(([name]) => operation.kind !== 'agent' || !name.includes('.usage.'));
  const attributes = Object.fromEntries(entries);
  // A trace gets its name, input and output from its root, and a caller's span seldom goes to Langfuse.
  if (!(parent instanceof Span))
    attributes['langfuse.internal.as_root'] = attributes['langfuse.internal.is_app_root'] = true;
  if (operation.kind === 'retrieval') attributes['langfuse.observation.type'] = 'retriever';
  if (outcome.firstTokenMs !== undefined)
    attributes['langfuse.observation.completion_start_time'] = new Date(startMs + outcome.firstTokenMs).toISOString();
  return attributes;
}
