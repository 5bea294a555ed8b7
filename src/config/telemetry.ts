import { z } from 'zod';
import { check } from './check.js';
import { choice, httpUrl } from './fields.js';
import { formatPath, type Problems } from './problems.js';
import { type Environment, variable } from './variables.js';

export interface LangfuseSettings {
  readonly host: string;
  readonly publicKey: string;
  readonly secretKey: string;
}

export interface TelemetrySettings {
  /** Spans go to the collector that the `OTEL_*` variables describe. */
  readonly otlp: boolean;
  readonly langfuse?: LangfuseSettings;
  /** Exported spans carry prompts, answers, arguments and results. */
  readonly content: boolean;
}

const key = z.string({ error: 'Langfuse needs both LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY' });

const langfuseSchema = z.object({
  // No default, so that traces meant for a server of your own never go to a hosted one.
  LANGFUSE_HOST: z.string({ error: "Write Langfuse's address, such as https://cloud.langfuse.com" }).pipe(httpUrl),
  LANGFUSE_PUBLIC_KEY: key,
  LANGFUSE_SECRET_KEY: key,
});

const capture = 'OTEL_INSTRUMENTATION_GENAI_CAPTURE_CONTENT';
const captureSchema = choice('NO_CONTENT', 'SPAN_ONLY', 'EVENT_ONLY', 'SPAN_AND_EVENT').default('NO_CONTENT');

export function readTelemetry(env: Environment, problems: Problems): TelemetrySettings {
  const read = (name: string): string | undefined => variable(env, name)?.trim();
  if (read('OTEL_SDK_DISABLED')?.toLowerCase() === 'true') return { otlp: false, content: false };
  const exporter = read('OTEL_TRACES_EXPORTER')?.toLowerCase();
  const endpoints = ['', 'TRACES_'].map((signal) => read(`OTEL_EXPORTER_OTLP_${signal}ENDPOINT`));
  const mode = check(captureSchema, read(capture), (_path, message) => problems.add(capture, message));
  return {
    otlp: exporter ? exporter !== 'none' : endpoints.some(Boolean),
    langfuse: readLangfuse(read, problems),
    content: mode?.startsWith('SPAN') ?? false,
  };
}

function readLangfuse(read: (name: string) => string | undefined, problems: Problems): LangfuseSettings | undefined {
  const given = {
    LANGFUSE_HOST: read('LANGFUSE_BASE_URL') ?? read('LANGFUSE_HOST'),
    LANGFUSE_PUBLIC_KEY: read('LANGFUSE_PUBLIC_KEY'),
    LANGFUSE_SECRET_KEY: read('LANGFUSE_SECRET_KEY'),
  };
  if (!given.LANGFUSE_PUBLIC_KEY && !given.LANGFUSE_SECRET_KEY) return undefined;
  const values = check(langfuseSchema, given, (path, message) => problems.add(formatPath(path), message));
  if (!values) return undefined;
  return { host: values.LANGFUSE_HOST, publicKey: values.LANGFUSE_PUBLIC_KEY, secretKey: values.LANGFUSE_SECRET_KEY };
}
