import type { BaseSettings } from '../../config/knowledge-schema.js';
import type { ModelSettings } from '../../config/model-schema.js';
import { ConfigurationError, GatewayError } from '../../core/errors.js';
import { Span } from '../../core/tracing.js';
import { Models } from '../../models/models.js';
import { combineTracers, readTraceContext } from '../../observability/index.js';
import { openStore } from '../../store/open.js';
import type { RedisSettings } from '../../store/settings.js';
import type { SourceReport } from '../../tools/sources/source.js';
import { collecting, counted, type Finding, silent } from './report.js';

const modelTimeoutMs = 30_000;
/** Some reasoning models refuse a lower limit. */
const probeTokens = 16;

/** A real call, since a list of models proves neither the key nor the model's name on many servers. */
export async function reachModel(
  name: string,
  settings: ModelSettings,
  bases: readonly BaseSettings[] = [],
): Promise<Finding> {
  const subject = `model ${name} at ${new URL(settings.base_url).host}`;
  const models = new Models({ [name]: { ...settings, fallback: [], retries: 0 } }, [], silent);
  const scope = { tenant: 'default', sessionId: 'check', runId: 'check', agent: 'check' };
  const signal = AbortSignal.timeout(modelTimeoutMs);
  const startedAt = Date.now();
  try {
    if (bases.some(({ embedding }) => embedding?.model === name))
      await models.embedder(name)?.embed(['OK'], { signal });
    else if (bases.some(({ rerank }) => rerank?.model === name))
      await models.reranker(name)?.rerank('OK', ['OK'], { signal });
    else
      await models.get(name)?.generate({
        instructions: 'Answer in one word.',
        messages: [{ role: 'user', sender: 'user', receiver: 'check', blocks: [{ type: 'text', text: 'Say OK.' }] }],
        tools: [],
        maxOutputTokens: probeTokens,
        signal,
        deadline: startedAt + modelTimeoutMs,
        span: new Span(combineTracers([], silent), scope, { kind: 'agent' }, readTraceContext(undefined, undefined)),
      });
    return { verdict: 'ok', subject, detail: `${settings.model} answered in ${Date.now() - startedAt} ms` };
  } catch (error) {
    if (signal.aborted) return { verdict: 'FAIL', subject, detail: `No answer within ${modelTimeoutMs / 1000}s.` };
    if (error instanceof GatewayError) return { verdict: 'FAIL', subject, detail: error.message };
    throw error;
  } finally {
    await models.close();
  }
}

export function sourceFinding({ name, kind, reached, error, tools, skipped, mistakes }: SourceReport): Finding {
  const subject = `tools ${name} (${kind})`;
  if (!reached || mistakes.length) return { verdict: 'FAIL', subject, detail: error ?? mistakes.join('; ') };
  const rest = skipped.length ? `, ${skipped.length} not offered` : '';
  return { verdict: 'ok', subject, detail: counted(tools.length, 'tool') + rest };
}

/** Connects as start-up does, and takes no work. */
export async function reachRedis(settings: RedisSettings, subject: string): Promise<Finding[]> {
  const warnings: Finding[] = [];
  let outage: unknown;
  const logger = {
    ...collecting(subject, warnings),
    error: ({ cause }: Record<string, unknown>) => (outage ??= cause),
  };
  try {
    const { store, jobs } = await openStore(settings, logger);
    try {
      await store.ping();
    } finally {
      await jobs.close();
      await store.close();
    }
    return [{ verdict: 'ok', subject, detail: 'answered' }, ...warnings];
  } catch (error) {
    if (!(error instanceof ConfigurationError || error instanceof GatewayError)) throw error;
    return [{ verdict: 'FAIL', subject, detail: typeof outage === 'string' ? outage : error.message }];
  }
}
