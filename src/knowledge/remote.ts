import { FormData, Pool } from 'undici';
import type { Quotas } from '../access/quotas.js';
import { errorCodes, type ErrorName, GatewayError } from '../core/errors.js';
import { isObject } from '../core/json.js';
import type { Logger } from '../core/logger.js';
import { randomHex } from '../core/random.js';
import { Circuit } from '../resilience/circuit.js';
import type { Knowledge } from './knowledge.js';
import { foundOf, type SearchView } from './search-view.js';
import type { BaseView, DocumentPage, KnowledgeService, NewDocument, Place } from './service.js';

type Asker = Omit<Place, 'base'>;

interface Call {
  readonly query?: object;
  readonly body?: object;
  readonly timeoutMs?: number;
}

/** The caller is not to blame when the service refuses this gateway's key, or lacks one of its bases. */
const ourFault = ['unauthorized', 'forbidden', 'not_found', 'knowledge_not_found'];
const breaker = { failures: 5, reset: 10_000 };
const usualTimeoutMs = 120_000;
/** A little longer than the service waits for documents. */
const addTimeoutMs = 11 * 60_000;

const unavailable = (why: string, cause?: unknown): GatewayError =>
  new GatewayError('knowledge_unavailable', `The knowledge service ${why}.`, { cause, retryAfterMs: 2000 });

/** Headers carry bytes, and the service reads them as UTF-8. */
const headerOf = (text: string): string => Buffer.from(text).toString('latin1');

/** The connection to a service at KNOWLEDGE_URL, behind a breaker. */
export class RemoteLink {
  private readonly pool: Pool;
  private readonly prefix: string;
  private readonly circuit: Circuit;

  constructor(
    private readonly location: { readonly url: string; readonly apiKey?: string },
    logger: Logger,
  ) {
    const { origin, pathname } = new URL(location.url);
    this.prefix = `${pathname.replace(/\/$/, '')}/knowledge`;
    this.pool = new Pool(origin, { headersTimeout: 0, connectTimeout: 3000 });
    this.circuit = new Circuit(breaker, (state) => {
      if (state === 'closed') logger.info({}, 'The breaker closed: the knowledge service answers again');
      else logger.error({ reset_ms: breaker.reset }, 'The breaker opened: the knowledge service is failing');
    });
  }

  /** Gives the envelope's data, or throws its error as this gateway's own. */
  async call<Data>(method: string, path: string, asker: Asker, call: Call = {}): Promise<Data> {
    const report = this.circuit.admit();
    if (!report) throw unavailable('keeps failing, so its breaker is open. Try again later');
    const reply = await this.send(method, path, asker, call).catch((cause: unknown) => {
      report(asker.signal?.aborted ? 'inconclusive' : 'failed');
      asker.signal?.throwIfAborted();
      throw unavailable('did not answer. Try again', cause);
    });
    const { code, error, message, data, retryAfterMs } = reply;
    // One base's model or queue says nothing of the service.
    report(error === 'store_unavailable' || error === 'knowledge_unavailable' ? 'failed' : 'healthy');
    if (code === 0) return data as Data;
    if (typeof error === 'string' && Object.hasOwn(errorCodes, error) && !ourFault.includes(error))
      throw new GatewayError(error as ErrorName, String(message), { retryAfterMs: Number(retryAfterMs) || undefined });
    const fix = 'Check that KNOWLEDGE_URL has this base, and that KNOWLEDGE_API_KEY has admin and any_tenant there';
    const cause = new Error(String(message));
    if (error !== 'knowledge_not_found') throw unavailable(`refused this gateway. ${fix}`, cause);
    throw new GatewayError('upstream_rejected', `The knowledge service has no such base. ${fix}.`, { cause });
  }

  async close(): Promise<void> {
    this.circuit.shutdown();
    await this.pool.destroy();
  }

  private async send(method: string, path: string, asker: Asker, call: Call): Promise<Record<string, unknown>> {
    const { tenant, userId, trace, signal } = asker;
    const { body, timeoutMs = usualTimeoutMs } = call;
    const { apiKey } = this.location;
    const late = AbortSignal.timeout(timeoutMs);
    const fields = Object.entries({ ...call.query, user_id: userId }).filter(([, value]) => value !== undefined);
    const reply = await this.pool.request({
      method,
      path: `${this.prefix}${path}?${new URLSearchParams(fields as [string, string][]).toString()}`,
      headers: {
        'x-tenant-id': headerOf(tenant),
        authorization: apiKey && `Bearer ${apiKey}`,
        traceparent: trace && `00-${trace.traceId}-${trace.spanId ?? randomHex(16)}-${trace.sampled ? '01' : '00'}`,
        tracestate: trace?.state,
        'content-type': body && !(body instanceof FormData) ? 'application/json' : undefined,
      },
      body: body instanceof FormData ? body : body && JSON.stringify(body),
      signal: signal ? AbortSignal.any([signal, late]) : late,
    });
    const envelope = await reply.body.json();
    if (!isObject(envelope) || typeof envelope.code !== 'number') throw new Error(`HTTP ${reply.statusCode}`);
    return { ...envelope, retryAfterMs: Number(reply.headers['retry-after']) * 1000 };
  }
}

/** Files come with what a form can say of them: several share their metadata, and are named by their ids. */
function bodyOf(documents: readonly NewDocument[]): object {
  if (documents.every(({ content }) => 'text' in content))
    return { documents: documents.map(({ content, ...description }) => ({ ...description, ...content })) };
  const form = new FormData();
  const [{ id, title, url, metadata }] = documents as [NewDocument];
  const fields = { metadata: metadata && JSON.stringify(metadata), ...(documents.length === 1 && { id, title, url }) };
  for (const [name, value] of Object.entries(fields)) if (value !== undefined) form.append(name, value);
  for (const { id: named, content } of documents) {
    if ('text' in content) throw new TypeError('Texts and files cannot be added together.');
    const blob = new Blob([content.bytes], { type: content.mediaType });
    form.append('file', blob, content.name || named);
  }
  return form;
}

/** The service of another process, through its public routes. */
export function remoteService(link: RemoteLink, knowledge: Knowledge, quotas: () => Quotas): KnowledgeService {
  const on = <Data>(method: string, place: Place, path: string, call?: Call): Promise<Data> =>
    link.call(method, `/${place.base}/${path}`, place, call);
  const count = async (place: Place, path: string, body?: object): Promise<number> =>
    (await on<{ documents: number }>('POST', place, path, { body })).documents;
  return {
    async bases(asker) {
      const { items } = await link.call<{ items: BaseView[] }>('GET', '', { ...asker, userId: undefined });
      return items.filter(({ name }) => knowledge.names.includes(name));
    },
    async add(place, documents, wait) {
      const call = { query: { async: !wait }, body: bodyOf(documents), timeoutMs: addTimeoutMs };
      return (await on<DocumentPage>('POST', place, 'documents', call)).items;
    },
    list: (place, query) => on('GET', place, 'documents', { query }),
    inspect: (place, id, query) => on('GET', place, `documents/${encodeURIComponent(id)}`, { query }),
    async delete(place, { ids, filter }) {
      if (ids?.length === 0) return 0;
      const all = !ids && Object.keys(filter ?? {}).length === 0;
      return count(place, 'delete', { ids, filter, all, user_id: place.userId });
    },
    reembed: (place) => count(place, 'reembed'),
    sync: (place, start) => on(start ? 'POST' : 'GET', place, 'sync'),
    async search(place, { query, topK, filter, image = true, span }) {
      const body = { query, filter, top_k: topK, include_image: image, user_id: place.userId };
      const timeoutMs = knowledge.base(place.base).timeout + 1000;
      const found = foundOf(await on<SearchView>('POST', place, 'search', { body, timeoutMs }));
      if (span) quotas().spend(span.scope, found.usage);
      return found;
    },
  };
}
