import { isObject } from '../../core/json.js';
import { estimateTokens } from '../../core/tokens.js';
import type { Usage } from '../../core/usage.js';
import type { Send, UpstreamCall } from '../call.js';
import type { Connection } from './connection.js';
import { jsonEndpoint } from './json-endpoint.js';
import { BadReply, isCount } from './wire.js';

interface RerankCall extends UpstreamCall {
  readonly query: string;
  readonly documents: readonly string[];
}

function scoresIn(results: unknown, count: number): number[] {
  const items = Array.isArray(results) ? results.filter(isObject) : [];
  const byIndex = new Map(items.map((item) => [item.index, item.relevance_score]));
  const scores = Array.from({ length: count }, (_, index) => byIndex.get(index));
  if (scores.every((score) => typeof score === 'number')) return scores;
  throw new BadReply(`did not score each of ${count} texts`);
}

/**
 * Posts to `/rerank` below `base_url`, as Cohere, Jina and vLLM take it. DashScope has two other addresses, which
 * `base_url` tells apart: `/compatible-api/v1` takes the same shape, and `/api/v1` a nested one.
 */
export function rerankEndpoint(connection: Connection): Send<RerankCall, { scores: number[]; usage: Usage }> {
  const { base_url, dialect } = connection.settings;
  const { hostname, pathname } = new URL(base_url);
  const nested = pathname.endsWith('/api/v1') && (dialect.preset === 'dashscope' || hostname.endsWith('.aliyuncs.com'));
  const flatPath = pathname.endsWith('/compatible-api/v1') ? 'reranks' : 'rerank';
  return jsonEndpoint(connection, {
    path: nested ? 'services/rerank/text-rerank/text-rerank' : flatPath,
    write: ({ query, documents }) => {
      const top_n = documents.length;
      return nested ? { input: { query, documents }, parameters: { top_n } } : { query, documents, top_n };
    },
    read({ results, output, usage }, { query, documents }) {
      const scores = scoresIn(isObject(output) ? output.results : results, documents.length);
      const tokens = isObject(usage) ? usage.total_tokens : undefined;
      if (isCount(tokens)) return { scores, usage: { inputTokens: tokens, outputTokens: 0 } };
      const inputTokens = documents.reduce((total, text) => total + estimateTokens(query + text), 0);
      return { scores, usage: { inputTokens, outputTokens: 0, estimated: true } };
    },
  });
}
