import type { Attributes } from '@opentelemetry/api';
import { OTLPExporterBase } from '@opentelemetry/otlp-exporter-base';
import { createOtlpHttpExportDelegate, httpAgentFactoryFromOptions } from '@opentelemetry/otlp-exporter-base/node-http';
import { ProtobufTraceSerializer, TraceExporterMetricsHelper } from '@opentelemetry/otlp-transformer';
import type { tracing } from '@opentelemetry/sdk-node';
import type { LangfuseSettings } from '../config/telemetry.js';
import type { Span, SpanOutcome } from '../core/tracing.js';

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

export function forLangfuse(given: Attributes, { operation }: Span, outcome: SpanOutcome, startMs: number): Attributes {
  // Langfuse adds up a trace's tokens, and an agent's are those of the model calls below it.
  const entries = Object.entries(given).filter(([name]) => operation.kind !== 'agent' || !name.includes('.usage.'));
  const attributes = Object.fromEntries(entries);
  if (operation.kind === 'retrieval') attributes['langfuse.observation.type'] = 'retriever';
  if (outcome.firstTokenMs !== undefined)
    attributes['langfuse.observation.completion_start_time'] = new Date(startMs + outcome.firstTokenMs).toISOString();
  return attributes;
}
