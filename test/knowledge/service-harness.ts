import { createHash } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { closedLater, serve } from '../access/harness.js';
import { type Client, until } from '../support/client.js';
import { spawnGateway, startGateway, temporaryDirectory } from '../support/gateway.js';

const synonyms: Record<string, string> = { reimbursement: 'refund', automobile: 'car' };

/** Texts are near when they share words, or the synonyms above. */
function vectorOf(text: string, size: number) {
  const vector = Array.from({ length: size }, () => 0.001);
  for (const word of text.toLowerCase().match(/\p{L}+/gu) ?? []) {
    const digest = createHash('md5').update(synonyms[word] ?? word);
    vector[digest.digest().readUInt32BE() % size]! += 1;
  }
  return vector;
}

/** An upstream that embeds, reranks (the shortest text first) and captions. `before` may hold a call, or give a status. */
export async function startModels() {
  const models = {
    size: 64,
    calls: [] as { path: string; body: any }[],
    /** The texts that it answered for. */
    embedded: [] as string[],
    before: (() => undefined) as (body: any) => unknown,
    url: '',
    entry: (model: string, more = {}) => ({ base_url: `${models.url}/v1`, model, retries: 0, ...more }),
  };
  const reply = (path: string, body: any) => {
    if (path.endsWith('/completions')) {
      return { choices: [{ message: { role: 'assistant', content: 'A chart of revenue.' }, finish_reason: 'stop' }] };
    }
    if (path.endsWith('/embeddings')) {
      models.embedded.push(...body.input);
      const data = body.input.map((text: string, index: number) => ({ index, embedding: vectorOf(text, models.size) }));
      return { data, usage: { prompt_tokens: 7 * data.length } };
    }
    const texts: string[] = body.documents ?? body.input.documents;
    const results = texts.map((text, index) => ({ index, relevance_score: 1 / text.length })).reverse();
    return body.input ? { output: { results } } : { results };
  };
  const server = await serve(async (request, response) => {
    const body = await json(request);
    models.calls.push({ path: request.url!, body });
    const status = await models.before(body);
    response.writeHead(typeof status === 'number' ? status : 200, { 'content-type': 'application/json' });
    response.end(
      JSON.stringify(typeof status === 'number' ? { error: { message: 'No.' } } : reply(request.url!, body)),
    );
  });
  models.url = server.url;
  return models;
}

const chat = { base_url: 'http://127.0.0.1:9/v1', model: 'never-asked' };

/** A whole configuration around these sections. */
export function configOf({ models, ...sections }: any = {}) {
  const agents = { helper: { instructions: 'Help.' } };
  return { models: { chat, ...models }, agents, knowledge: { docs: {} }, ...sections };
}

export const start = async (sections?: any, env?: Record<string, string>, options = {}) =>
  closedLater(await startGateway({ config: configOf(sections), env, ...options }));

export const spawn = async (sections?: any, env?: Record<string, string>, args?: string[]) =>
  closedLater(await spawnGateway({ config: configOf(sections), env, args }));

export function keptDirectory() {
  const { path, remove } = temporaryDirectory();
  closedLater({ close: remove });
  return { DATA_DIR: path };
}

export function add(client: Client, texts: Record<string, string>, path = 'docs/documents') {
  return client.post(`/knowledge/${path}`, { documents: Object.entries(texts).map(([id, text]) => ({ id, text })) });
}

export async function upload(client: Client, files: [string, string | Buffer][], fields = {}, path = 'docs/documents') {
  const form = new FormData();
  for (const [name, value] of Object.entries<string>(fields)) form.append(name, value);
  for (const [name, content] of files) form.append('file', new Blob([content as BlobPart]), name);
  const encoded = new Response(form);
  const headers = { 'content-type': encoded.headers.get('content-type')! };
  const method = /documents\/./.test(path) ? 'PUT' : 'POST';
  return client.call(method, `/knowledge/${path}`, Buffer.from(await encoded.arrayBuffer()), { headers });
}

export const search = (client: Client, query: string, more = {}, base = 'docs') =>
  client.post(`/knowledge/${base}/search`, { query, ...more });

export const found = async (...asked: Parameters<typeof search>): Promise<string[]> =>
  (await search(...asked)).data.items.map((item: any) => item.document_id);

export const inspect = async (client: Client, id: string) =>
  (await client.get(`/knowledge/docs/documents/${encodeURIComponent(id)}`)).data;

export const settled = (client: Client) =>
  until(async () => (await client.get('/knowledge')).data.items[0].pending === 0);

/** With chunk_size 32, each of its paragraphs is a chunk. */
export const longText = (paragraphs: number) =>
  Array.from(
    { length: paragraphs },
    (_, at) => `Clause number${at} says ${'that things shall go on '.repeat(4)}.`,
  ).join('\n\n');
