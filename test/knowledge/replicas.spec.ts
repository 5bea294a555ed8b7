import { as, closeAll, closedLater, everyRole, obedientModel, serve } from '../access/harness.js';
import { until } from '../support/client.js';
import { spawnGateway } from '../support/gateway.js';
import { describeOnRedis, redisStore } from '../support/stores.js';
import { interruptIngestion } from './resuming.js';
import { add, found, inspect, keptDirectory, search, spawn, start, upload } from './service-harness.js';

afterEach(closeAll);

it('resumes a killed job without embedding again what was staged', () =>
  interruptIngestion('SIGKILL', keptDirectory(), '2s'));

it('hands a job over at shutdown, so that nobody waits for its lease', () =>
  interruptIngestion('SIGTERM', keptDirectory(), '10m'));

describeOnRedis('on Redis with the embedded index', () => {
  it('refuses a second disk, until it is named as the replacement of the first', async () => {
    const redis = (await redisStore.env()) as Record<string, string>;
    const disk = keptDirectory();
    await (await start({}, { ...redis, ...disk })).close();
    const first = await start({}, { ...redis, ...disk });
    await add(first, { a: 'Apples.' });

    const { message } = await start({}, redis).catch((error) => error);
    expect(message).toMatch(/KNOWLEDGE_DATABASE_URL.*KNOWLEDGE_URL/);
    await start({ knowledge: {} }, redis);
    expect(await found(first, 'apples')).toEqual(['a']);

    const [, KNOWLEDGE_REPLACES_INDEX] = /KNOWLEDGE_REPLACES_INDEX=(\w+)/.exec(message)!;
    const replacing = { ...redis, KNOWLEDGE_REPLACES_INDEX: KNOWLEDGE_REPLACES_INDEX! };
    expect((await add(await start({}, replacing), { b: 'Pears.' })).status).toBe(200);
    await until(async () => (await search(first, 'apples')).body.error === 'knowledge_unavailable');
    await expect(start({}, replacing)).rejects.toThrow('Another replica');
  });
});

describe('a knowledge service of its own', () => {
  const knowledge = { docs: {}, handbook: { shared: true } };
  const tenants = {
    keys: ['acme', '北方', 'default'].map((tenant, at) => ({ key: `key${at}`, tenant, roles: everyRole })),
  };
  const keys = [
    { key: 'gateways', roles: ['admin'], any_tenant: true },
    { key: 'acme-only', tenant: 'acme', roles: ['admin'] },
  ];
  const agents = { helper: { model: 'main', instructions: 'Help.', knowledge: ['docs'], long_term_memory: true } };
  const role = ['serve', '--role', 'knowledge'];

  it('serves gateways, keeps their tenants apart, and passes its errors on', async () => {
    const service = closedLater(await spawnGateway({ config: { knowledge, auth: { keys } }, args: role }));
    const gatewayWith = (KNOWLEDGE_API_KEY: string) =>
      start(
        { knowledge: { ...knowledge, lacking: {} }, agents, auth: tenants },
        { KNOWLEDGE_URL: service.url, KNOWLEDGE_API_KEY },
        { models: [obedientModel()] },
      );
    const [one, two] = [await gatewayWith('gateways'), await gatewayWith('gateways')];
    const [acme, north] = [as(one, 'key0'), as(two, 'key1')];

    expect(
      (
        await upload(
          acme,
          [
            ['合同/a.txt', 'Apples.'],
            ['b.txt', 'Pears.'],
          ],
          { metadata: '{"n":1}' },
        )
      ).status,
    ).toBe(200);
    expect((await add(north, { 'b.txt': 'Plums.' })).status).toBe(200);
    expect(await found(as(two, 'key0'), 'apples', { filter: { n: 1 } })).toEqual(['合同/a.txt']);
    expect([await found(north, 'apples'), await found(north, 'plums')]).toEqual([[], ['b.txt']]);
    expect(await inspect(acme, '合同/a.txt')).toMatchObject({ status: 'ready', items: [{ text: 'Apples.' }] });
    expect((await acme.get('/knowledge')).data.items).toMatchObject([{ documents: 2 }, { writable: false }]);
    expect((await add(acme, { x: 'X.' }, 'handbook/documents')).status).toBe(403);
    expect((await upload(acme, [['bad.pdf', '%PDF-1.7']])).body.error).toBe('invalid_media');
    expect((await acme.get('/knowledge')).data.items[0]).toMatchObject({ documents: 2, failed: 1 });
    const lacking = await acme.post('/knowledge/lacking/search', { query: 'apples' });
    expect([lacking.status, lacking.body.error, lacking.headers['retry-after']]).toEqual([
      502,
      'upstream_rejected',
      undefined,
    ]);
    expect((await acme.delete('/knowledge/docs/documents/b.txt')).status).toBe(200);
    expect((await north.get('/knowledge/docs/documents')).data.items).toMatchObject([{ id: 'b.txt' }]);
    const asked = { content: 'remember {"fact":"Likes tea."}', user_id: '安' };
    expect((await acme.query(asked)).data.tool_calls).toMatchObject([{ status: 'ok' }]);
    const memories = `/user-data/${encodeURIComponent('安')}/memories`;
    expect((await as(two, 'key0').get(memories)).data.items).toMatchObject([{ text: 'Likes tea.' }]);
    expect((await north.get(memories)).data.items).toEqual([]);
    const { sources } = (await acme.query({ content: 'search_knowledge {"query":"apples"}' })).data;
    expect(sources).toMatchObject([{ document_id: '合同/a.txt' }]);

    const narrow = await gatewayWith('acme-only');
    expect(await found(as(narrow, 'key0'), 'apples')).toEqual(['合同/a.txt']);
    for (const client of [as(narrow, 'key1'), as(await gatewayWith('wrong'), 'key0')]) {
      expect(await search(client, 'plums')).toMatchObject({
        status: 503,
        body: { message: expect.stringMatching(/any_tenant/) },
      });
    }
    const paths = Object.keys((await service.get('/openapi.json')).body.paths);
    expect(paths.filter((path) => !/^\/(knowledge|health)/.test(path))).toEqual([]);
    expect((await as(service, 'gateways').post('/v1/chat/completions', {})).status).toBe(404);
    expect((await as(service, 'gateways').get('/metrics')).status).toBe(200);
    expect((await service.get('/health/ready')).status).toBe(200);
  });

  it("takes the gateways' file without the variables of their tools", async () => {
    const tools = { erp: { description: 'x', parameters: { type: 'object' }, http: { url: '${ERP_URL}' } } };
    const auth = { keys: [{ key: 'k', agents: ['helper'] }] };
    expect((await (await spawn({ tools, auth }, {}, role)).get('/health/ready')).status).toBe(200);
  });

  it('gets the trace, and is left alone while it keeps failing', async () => {
    const traces: unknown[] = [];
    const broken = await serve((request, response) => {
      traces.push(request.headers.traceparent);
      response.writeHead(502).end('Bad gateway');
    });
    const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
    const gateway = (await start({}, { KNOWLEDGE_URL: broken.url })).with({ traceparent });
    for (let call = 0; call < 7; call++) expect((await search(gateway, 'a')).body.error).toBe('knowledge_unavailable');
    expect(traces).toEqual(Array(5).fill(traceparent));
  });
});
