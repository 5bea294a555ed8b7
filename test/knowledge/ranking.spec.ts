import { writeFileSync } from 'node:fs';
import sharp from 'sharp';
import { loadSettings } from '../../src/config/settings.js';
import type { Span } from '../../src/core/tracing.js';
import { createLogger } from '../../src/observability/index.js';
import { startServer } from '../../src/server.js';
import { as, closeAll, closedLater, everyRole, obedientModel } from '../access/harness.js';
import { invoice, receipt } from '../media-processing/samples.js';
import { Client, until } from '../support/client.js';
import {
  add,
  configOf,
  found,
  inspect,
  keptDirectory,
  search,
  settled,
  start,
  startModels,
  upload,
} from './service-harness.js';

afterEach(closeAll);

const texts = { money: 'A refund takes five days to arrive.', fleet: 'The car is red.' };
const never = () => new Promise(() => undefined);

async function hybrid(docs: object = {}, model: object = {}, sections: object = {}) {
  const models = await startModels();
  const knowledge = { docs: { embedding: 'e5', ...docs } };
  return { models, gateway: await start({ models: { e5: models.entry('e5', model) }, knowledge, ...sections }) };
}

describe('with an embedding model', () => {
  it('finds by meaning, with its prefixes, and embeds a query once for each tenant', async () => {
    const embedding = { model: 'e5', query_prefix: 'query: ', document_prefix: 'passage: ' };
    const keys = ['default', 'acme'].map((tenant) => ({ key: tenant, tenant, roles: everyRole }));
    const { models, gateway } = await hybrid({ embedding, shared: true }, {}, { auth: { keys } });
    const [owner, acme] = [as(gateway, 'default'), as(gateway, 'acme')];
    await add(owner, texts);
    await add(owner, texts);
    for (const client of [owner, owner, acme, acme]) expect((await found(client, 'automobile'))[0]).toBe('fleet');
    const passages = Object.values(texts).map((text) => `passage: ${text}`);
    expect(models.embedded).toEqual([...passages, 'query: automobile', 'query: automobile']);
    expect(models.calls).toHaveLength(3);
  });

  it.each([
    ['is down', () => 503],
    ['hangs', never],
  ])('falls back to keywords when the model %s, and soon stops asking it', async (_how, before) => {
    const { models, gateway } = await hybrid({ timeout: '2500ms' }, { breaker: { failures: 2 } });
    await add(gateway, texts);
    Object.assign(models, { before, calls: [] });
    for (const query of ['refund', 'five', 'days']) {
      expect((await search(gateway, query)).data).toMatchObject({ degraded: true, items: [{ document_id: 'money' }] });
    }
    expect(models.calls).toHaveLength(2);
  });

  it('tries a document again after a passing failure', async () => {
    const { models, gateway } = await hybrid();
    models.before = () => (models.calls.length === 1 ? 503 : undefined);
    expect((await add(gateway, texts)).status).toBe(200);
    expect(models.calls).toHaveLength(2);
  });

  it('tells a waiting caller of an outage, and indexes the documents when it is over', async () => {
    const { models, gateway } = await hybrid({}, { breaker: { failures: 1, reset: '500ms' } });
    models.before = () => 503;
    expect(await add(gateway, texts)).toMatchObject({
      status: 503,
      body: { message: expect.stringMatching(/are stored/) },
    });
    await until(async () => (await inspect(gateway, 'fleet')).error === 'upstream_unavailable');
    models.before = () => undefined;
    await settled(gateway);
    expect(await inspect(gateway, 'fleet')).toMatchObject({ status: 'ready', error: null });
  });

  it('fails only the text that the model refuses', async () => {
    const { models, gateway } = await hybrid();
    models.before = ({ input }) => (input.includes(texts.fleet) ? 413 : undefined);
    expect(await add(gateway, texts)).toMatchObject({
      status: 400,
      body: { message: expect.stringMatching(/^1 of 2 .*"fleet".*chunk_size/) },
    });
    expect(await found(gateway, 'refund')).toEqual(['money']);
  });

  it('indexes a failed replacement when it is sent again, also after the earlier version was embedded anew', async () => {
    const { models, gateway } = await hybrid();
    await add(gateway, { fleet: 'The car is red.' });
    models.before = () => 401;
    expect((await add(gateway, { fleet: 'The car is blue.' })).status).toBe(502);
    Object.assign(models, { before: () => undefined, size: 32 });
    await gateway.post('/knowledge/docs/reembed');
    await settled(gateway);
    await add(gateway, { fleet: 'The car is blue.' });
    expect((await inspect(gateway, 'fleet')).items).toMatchObject([{ text: 'The car is blue.' }]);
  });

  it("is a span of the run that searches, and counts toward that run's budget", async () => {
    const models = await startModels();
    const spans: Span[] = [];
    const tracers = [{ start: (span: Span) => (spans.push(span), () => undefined) }];
    const agents = { helper: { model: 'main', instructions: 'Help.', knowledge: ['docs'] } };
    const limits = { per_tenant: { daily_tokens: 119 } };
    const sections = { models: { e5: models.entry('e5') }, knowledge: { docs: { embedding: 'e5' } }, agents, limits };
    const gateway = await start(sections, {}, { models: [obedientModel()], tracers });
    await add(gateway, texts);
    // The documents take 14 tokens and the first step 100, and the query's 7 leave none for the second.
    const { body } = await gateway.query({ content: 'search_knowledge {"query":"automobile"}' });
    expect(body.error).toBe('budget_exhausted');
    const embedding = spans.findLast(({ operation }) => 'task' in operation);
    expect((embedding?.parent as Span).operation).toEqual({ kind: 'retrieval', base: 'docs', topK: 5 });
  });

  it("counts a tenant's uploads and direct searches toward its budget, and a shared base toward none", async () => {
    const knowledge = { docs: { embedding: 'e5' }, common: { embedding: 'e5', shared: true }, plain: {} };
    const { gateway } = await hybrid({}, {}, { knowledge, limits: { per_tenant: { daily_tokens: 21 } } });
    await add(gateway, texts);
    expect((await gateway.get('/metrics')).text).not.toMatch(/base="docs"/);
    expect((await search(gateway, 'car')).status).toBe(200);
    const refused = { status: 429, body: { error: 'budget_exhausted' } };
    expect(await search(gateway, 'refund')).toMatchObject(refused);
    expect(await add(gateway, { more: 'More.' })).toMatchObject(refused);
    expect((await add(gateway, texts, 'common/documents')).status).toBe(200);
    expect((await search(gateway, 'car', {}, 'plain')).status).toBe(200);
  });

  it('refuses vectors of another size under the same name, until the base is embedded again', async () => {
    const { models, gateway } = await hybrid();
    await add(gateway, texts);
    models.size = 32;
    expect((await search(gateway, 'automobile')).body.error).toBe('embedding_mismatch');
    expect((await gateway.post('/knowledge/docs/reembed')).data).toEqual({ documents: 2 });
    await settled(gateway);
    expect((await found(gateway, 'automobile'))[0]).toBe('fleet');
  });
});

it('follows reloads: embeds a keyword base by itself, and refuses another model until it is asked to embed again', async () => {
  const models = await startModels();
  const env = { ...keptDirectory(), PORT: '0' };
  const config = `${env.DATA_DIR}/gateway.yaml`;
  const read = (knowledge: object) => {
    const entries = { one: models.entry('one'), two: models.entry('two') };
    writeFileSync(config, JSON.stringify(configOf({ models: entries, knowledge })));
    return loadSettings({ config, env });
  };
  const server = closedLater(await startServer(read({}), { logger: createLogger('silent') }));
  const reload = (docs: object) => server.gateway.reload({ read: () => read({ docs }) });
  const gateway = new Client(server.url);
  await reload({});
  await add(gateway, texts);

  let resume!: () => void;
  const held = new Promise<void>((resolve) => (resume = resolve));
  models.before = ({ input }) => (input.includes(texts.fleet) ? held : undefined);
  await reload({ embedding: 'one' });
  await until(() => models.calls.length);
  expect((await search(gateway, 'red')).data).toMatchObject({ degraded: true, items: [{ document_id: 'fleet' }] });
  resume();
  await settled(gateway);
  expect((await found(gateway, 'automobile'))[0]).toBe('fleet');

  await reload({ embedding: 'two' });
  const refused = { status: 409, body: { message: expect.stringMatching(/POST \/knowledge\/docs\/reembed/) } };
  expect(await search(gateway, 'automobile')).toMatchObject(refused);
  expect(await add(gateway, { more: 'More.' })).toMatchObject(refused);
  models.before = () => 503;
  expect((await gateway.post('/knowledge/docs/reembed')).status).toBe(503);
  expect((await gateway.get('/knowledge')).data.items).toMatchObject([{ needs_reembedding: true }]);
  models.before = () => undefined;
  expect((await gateway.post('/knowledge/docs/reembed')).data).toEqual({ documents: 2 });
  await settled(gateway);
  expect((await search(gateway, 'automobile')).data).toMatchObject({
    degraded: false,
    items: [{ document_id: 'fleet' }, {}],
  });
});

describe('with a rerank model', () => {
  const both = { long: 'Refund, refund, refund, and once more a refund.', short: 'One refund here.' };

  it.each([
    ['/v1', undefined, '/v1/rerank'],
    ['/compatible-api/v1', undefined, '/compatible-api/v1/reranks'],
    ['/api/v1', 'dashscope', '/api/v1/services/rerank/text-rerank/text-rerank'],
  ])('at %s takes its order, and keeps the earlier one while it is down', async (base, dialect, path) => {
    const models = await startModels();
    const judge = models.entry('judge', { base_url: models.url + base, dialect });
    const gateway = await start({ models: { judge }, knowledge: { docs: { rerank: 'judge' } } });
    await add(gateway, both);
    expect(await found(gateway, 'refund', { top_k: 1 })).toEqual(['short']);
    expect(models.calls).toMatchObject([{ path, body: { model: 'judge' } }]);
    models.before = () => 500;
    const { data } = await search(gateway, 'refund', { top_k: 1 });
    expect(data).toMatchObject({ degraded: true, items: [{ document_id: 'long' }] });
  });
});

it('gives only the best figure, and its bytes when asked', async () => {
  const models = await startModels();
  const eyes = models.entry('eyes', { accepts: ['image'] });
  const gateway = await start({ models: { eyes }, knowledge: { docs: { vision: 'eyes' } } });
  expect(
    (
      await upload(gateway, [
        ['a.png', receipt],
        ['b.png', invoice],
        ['c.txt', 'Revenue rose.'],
      ])
    ).status,
  ).toBe(200);
  const { items } = (await search(gateway, 'chart of revenue', { include_image: true })).data;
  expect(items.map((item: any) => Boolean(item.image))).toEqual([true, false]);
  expect((await sharp(Buffer.from(items[0].image.data, 'base64')).metadata()).width).toBeGreaterThan(0);
  expect((await search(gateway, 'chart of revenue')).text).not.toContain('"image"');
});
