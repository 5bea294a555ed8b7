import { AgentRegistry } from '../../src/agents/registry.js';
import { loadSettings } from '../../src/config/settings.js';
import { createLogger } from '../../src/observability/index.js';
import { until } from '../support/client.js';
import { temporaryDirectory } from '../support/gateway.js';
import { afterTest, startAgent, startApi, startService } from './harness.js';

const owner = { name: 'owner', in: 'query', schema: { type: 'string' } };
const documentOf = (...ids: string[]) => ({
  openapi: '3.0.1',
  paths: Object.fromEntries(
    ids.map((id) => [
      `/${id}`,
      { get: { operationId: id, parameters: [owner] }, post: { operationId: `${id}_write` } },
    ]),
  ),
});
const answering = (status: number) => (_request: unknown, response: any) => (
  (response.statusCode = status),
  '{"code":1}'
);

describe('a source that is down', () => {
  it('does not stop start-up, still demands bound values, and brings its tools when it returns', async () => {
    const api = await startApi(documentOf('a', 'b'));
    await api.stop();
    const erp = { openapi: api.openapi, bind: { owner: 'user_id' } };
    const { gateway, names, call, log } = await startAgent({ erp }, ['a']);
    expect(await names()).toEqual([]);
    expect(log()).toContain('ECONNREFUSED');
    expect((await gateway.query({ content: 'Hi' })).body.error).toBe('missing_caller_value');
    const isDegraded = async () => (await gateway.query({ content: 'Hi', user_id: 'ann' })).data.degraded;
    expect(await isDegraded()).toBe(true);
    await api.resume();
    expect(await until(async () => (await names()).join())).toBe('a');
    expect(await isDegraded()).toBe(false);
    expect((await call('a')).status).toBe('ok');
  });

  it('does not hold up the others by hanging, and leaves no secret in the log', async () => {
    const hanging = await startService(() => undefined);
    const refusing = await startService((request, response) => ((response.statusCode = 403), request.url));
    const api = await startApi(documentOf('a'));
    const { call, log } = await startAgent({
      slow: { openapi: hanging.url, startup_wait: '50ms' },
      slower: { mcp: { url: hanging.url }, startup_wait: '50ms' },
      locked: { openapi: `${refusing.url}/secret?key=secret` },
      shut: { mcp: { url: `${refusing.url}/secret?key=secret` } },
      erp: { openapi: api.openapi },
    });
    expect((await call('a')).status).toBe('ok');
    expect(log().match(/answered 403/g)).toHaveLength(2);
    expect(log()).not.toContain('secret');
  });

  it('withholds its tools when it returns and a bind fits none of them', async () => {
    const api = await startApi('<html>');
    const { names, log } = await startAgent({ erp: { openapi: api.openapi, bind: { ownr: 'user_id' } } });
    api.document = documentOf('a');
    await until(() => log().includes('No field has this name'));
    expect(await names()).toEqual([]);
  });

  it('has its tool for an approval that is decided right after a restart', async () => {
    const api = await startApi(documentOf('a'));
    const data = temporaryDirectory();
    afterTest(data.remove);
    const start = () =>
      startAgent({ erp: { openapi: api.openapi, operations: ['a_write'], approval: true } }, ['erp'], {
        DATA_DIR: data.path,
      });
    const first = await start();
    const { run } = await first.call('a_write');
    await first.gateway.close();
    const { gateway } = await start();
    const decided = await gateway.post(`/approvals/${run.pending[0].id}`, { decision: 'approve' });
    expect(decided.data.tool_calls).toMatchObject([{ status: 'ok' }]);
  });
});

describe('the registry', () => {
  it('reports its sources, and gives the same array until the tools change', async () => {
    const api = await startApi(documentOf('a'));
    const config = {
      tools: { erp: { openapi: api.openapi, refresh: '10ms' } },
      agents: { main: { instructions: 'Help.', tools: ['erp'] } },
    };
    const models: any = { names: ['m'], get: () => ({}) };
    const settings = loadSettings({ config, env: {}, requireModel: false });
    const offline = await AgentRegistry.load(settings, [], models, createLogger('silent'), { offline: true });
    await offline.close();
    expect(api.requests).toEqual([]);
    const registry = await AgentRegistry.load(settings, [], models, createLogger('silent'));
    afterTest(() => registry.close());
    const agent = registry.find()!;
    const before = agent.tools;
    expect(await registry.sources()).toMatchObject([
      { name: 'erp', reached: true, tools: [{ name: 'a', effect: 'read' }], skipped: [{ operation: 'a_write' }] },
    ]);
    await until(() => api.requests.length > 3);
    api.document = 'broken: [';
    await until(async () => (await registry.sources())[0].error?.includes('not valid YAML'));
    expect(agent.tools).toBe(before);
    api.document = documentOf('a', 'b');
    await until(() => agent.tools.length === 2);
  });
});

describe('names across sources', () => {
  it('gives a contested name to neither, and leaves a configured tool its own', async () => {
    const [one, two] = [await startApi(documentOf('a', 'b')), await startApi(documentOf('a'))];
    const tools = {
      one: { openapi: one.openapi },
      two: { openapi: two.openapi },
      b: { description: 'B', http: { url: two.url } },
    };
    const { names } = await startAgent(tools);
    expect((await names()).map((name) => name.replace(/[0-9a-f]{8}$/, '*'))).toEqual(['a_*', 'b_*', 'a_*', 'b']);
    await expect(startAgent(tools, ['a'])).rejects.toThrow('Write one of: one.a, two.a');
  });

  it('does not let a source take a name from one that is down or was there first', async () => {
    const [late, down, up] = [await startApi(''), await startApi(''), await startApi(documentOf('a', 'b'))];
    const { names, call } = await startAgent({
      late: { openapi: late.openapi },
      down: { openapi: down.openapi, operations: ['a'] },
      up: { openapi: up.openapi },
    });
    late.document = documentOf('b');
    await until(async () => (await names()).length === 3);
    expect(await names()).not.toContain('a');
    await call('b');
    expect([late.calls.length, up.calls.length]).toEqual([0, 1]);
  });
});

describe('the breaker', () => {
  it('opens for a whole source after failures in a row, sends nothing, and spares other sources', async () => {
    const [api, other] = [await startApi(documentOf('a')), await startApi(documentOf('b'))];
    const breaker = { failures: 2, fallback: 'Tracking is down.' };
    const { call } = await startAgent({
      erp: { openapi: api.openapi, operations: ['a', 'a_write'], breaker, overrides: { a: { timeout: '30ms' } } },
      other: { openapi: other.openapi },
    });
    api.answer = () => undefined;
    await call('a');
    api.answer = answering(503);
    expect((await call('a_write')).status).toBe('unknown');
    const sent = api.calls.length;
    expect(await call('a_write')).toMatchObject({ status: 'error', text: 'Tracking is down.' });
    expect(api.calls).toHaveLength(sent);
    expect((await call('b')).status).toBe('ok');
  });

  it('counts neither a 4xx nor error_when, and closes when the service is back', async () => {
    const service = await startService();
    const breaker = { failures: 1, reset: '50ms' };
    const { call, log } = await startAgent({
      t: { description: 'T', http: { url: service.url }, error_when: 'result.code == 1', breaker },
    });
    for (const status of [404, 429, 200]) {
      service.handler = answering(status);
      await call('t');
    }
    expect(log()).not.toContain('breaker opened');
    await service.stop();
    await call('t');
    expect(log()).toContain('breaker opened');
    service.handler = () => '{"code":0}';
    await service.resume();
    await until(async () => (await call('t')).status === 'ok');
    expect(log()).toContain('breaker closed');
  });

  it('opens at a rate, once the window is full', async () => {
    const service = await startService();
    const { call } = await startAgent({
      t: { description: 'T', http: { url: service.url }, breaker: { rate: 0.5, window: 4 } },
    });
    for (const status of [500, 200, 200, 200, 500, 200, 500, 200, 200]) {
      service.handler = answering(status);
      await call('t');
    }
    expect(service.requests).toHaveLength(7);
  });
});
