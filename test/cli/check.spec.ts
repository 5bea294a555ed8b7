import { readdirSync } from 'node:fs';
import { startBackend } from '../support/backend.js';
import { hasRedis, startRedis } from '../support/redis.js';
import { startUpstream } from '../support/upstream.js';
import { closing, modelAt, ordersDocument, project } from './command.js';

const agents = { helper: { instructions: 'Help.' } };

describe('check', () => {
  it('opens no store and calls no model, and works beside a running gateway', async () => {
    const upstream = closing(await startUpstream());
    const { run, serve, path } = project({ 'gateway.yaml': { models: { main: modelAt(upstream.url) }, agents } });
    expect(await run(['check'])).toMatchObject({ code: 0, stdout: expect.stringContaining('1 agent, 1 model') });
    expect(readdirSync(path())).toEqual(['gateway.yaml']);
    const gateway = await serve();
    expect((await run(['check'], { env: { PORT: new URL(gateway.url).port } })).code).toBe(0);
    expect(upstream.requests).toEqual([]);
  });

  it.each([
    ['a misspelt key', { agents: { a: { instructions: 'x', maxSteps: 1 } } }, {}, /yaml:\d+: .*"max_steps"/],
    ['a dangling tool', { agents: { a: { instructions: 'x', tools: ['nope'] } } }, {}, /yaml:\d+: .*nope/],
    ["a key's unknown agent", { auth: { keys: [{ key: 'hunter2', agents: ['nope'] }] } }, {}, /no agent "nope"/],
    ['an open host', {}, { HOST: '0.0.0.0' }, /no credentials/],
    ['a malformed Redis address', {}, { REDIS_URL: 'redis://hunter2@' }, /REDIS_URL/],
    ['a file in place of the data', {}, { DATA_DIR: 'gateway.yaml/data' }, /Set DATA_DIR/],
    ['an unknown exporter', {}, { OTEL_TRACES_EXPORTER: 'zipkin' }, /OTEL_TRACES_EXPORTER/],
  ])('exits with 1 for %s', async (_name, config, env, message) => {
    const upstream = closing(await startUpstream());
    const { run } = project({ 'gateway.yaml': { models: { main: modelAt(upstream.url) }, agents, ...config } });
    const { code, stdout, stderr } = await run(['check'], { env });
    expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
    expect(stderr).toMatch(message);
    expect(stderr).not.toContain('hunter2');
  });

  it('reaches each model by itself, and each source', async () => {
    const good = closing(await startUpstream());
    const bad = closing(await startUpstream(() => ({ status: 401, body: { error: { message: 'Bad key hunter2' } } })));
    const service = closing(
      await startBackend(({ path }) => (path === '/a' ? { body: ordersDocument() } : { status: 503 })),
    );
    const { run } = project({
      'gateway.yaml': {
        models: { main: modelAt(bad.url, { api_key: 'hunter2', fallback: ['spare'] }), spare: modelAt(good.url) },
        tools: { up: { openapi: `${service.url}/a` }, down: { openapi: `${service.url}/b?token=hunter2` } },
        agents: { helper: { instructions: 'Help.', tools: ['up', 'down'] } },
      },
    });
    expect((await run(['check'])).code).toBe(0);
    const { code, stdout } = await run(['check', '--connect']);
    expect(code).toBe(3);
    expect(stdout).toMatch(/^FAIL +model main .*HTTP 401.*api_key/m);
    expect(stdout).toMatch(/^ok +model spare .*answered/m);
    expect(stdout).toMatch(/^ok +tools up \(openapi\): 1 tool, 1 not offered/m);
    expect(stdout).toMatch(/^FAIL +tools down .*503/m);
    expect(stdout).not.toContain('hunter2');
    expect(good.requests.map(({ max_tokens }) => max_tokens)).toEqual([16]);
  });

  (hasRedis ? it : it.skip)('says why Redis cannot be used, and writes nothing to it', async () => {
    const upstream = closing(await startUpstream());
    const redis = closing(await startRedis({ password: 'hunter2' }));
    const { run } = project({ 'gateway.yaml': { models: { main: modelAt(upstream.url) }, agents } });
    const reach = async (REDIS_URL: string) => {
      const { code, stdout } = await run(['check', '--connect'], { env: { REDIS_URL } });
      expect(stdout).not.toContain('hunter');
      return `${code} ${/^\w+ +Redis.*/m.exec(stdout)?.[0]}`;
    };
    expect(await reach(redis.url)).toMatch(/^0 ok .*answered/);
    expect(await redis.call('DBSIZE')).toBe(0);
    expect(await reach(redis.url.replace('hunter2', 'hunter3'))).toMatch(/^3 FAIL .*refused the credentials/);
    await redis.stop();
    expect(await reach(redis.url)).toMatch(/^3 FAIL .*ECONNREFUSED/);
  });
});
