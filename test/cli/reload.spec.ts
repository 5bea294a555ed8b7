import { renameSync, rmSync, symlinkSync } from 'node:fs';
import { loadSettings } from '../../src/config/settings.js';
import { WatchedFiles } from '../../src/config/watched-files.js';
import { createLogger } from '../../src/observability/index.js';
import { startServer } from '../../src/server.js';
import { Gate, startBackend } from '../support/backend.js';
import { Client, until } from '../support/client.js';
import { type Handler, startUpstream } from '../support/upstream.js';
import { closing, modelAt, ordersDocument, project } from './command.js';

const echoing: Handler = ({ messages }) => messages[0].content;
const saying = (instructions: string) => ({ helper: { instructions } });
const ask = async (client: Client, more = {}) => (await client.query({ content: 'Hi', ...more })).data?.content;

/** In this process, where a reload can be awaited. */
async function start(first: object, handler = echoing) {
  const upstream = closing(await startUpstream(handler));
  const { path, write } = project();
  const save = (config: object) =>
    write('gateway.yaml', { models: { main: modelAt(upstream.url) }, agents: saying('One'), ...config });
  save(first);
  const logs: any[] = [];
  const logger = createLogger('info', { write: (line) => logs.push(JSON.parse(line)) });
  const source = { config: path('gateway.yaml'), env: { PORT: '0', DATA_DIR: path('data'), SHUTDOWN_TIMEOUT: '1s' } };
  const { gateway, url } = closing(await startServer(loadSettings(source), { logger, ...source }));
  const reload = (config: object) => (save(config), gateway.reload());
  return { upstream, gateway, client: new Client(url), logs, reload, path, save };
}

describe('a reload', () => {
  it('lets a run finish on its own sub-agent, model and connections, and closes those after it', async () => {
    const gate = new Gate();
    let connectionClosed = false;
    const old = closing(
      await startUpstream(async ({ messages, tools }, request) => {
        request.socket.once('close', () => (connectionClosed = true));
        if (!tools) return messages[0].content;
        if (messages.at(-1).role === 'tool') return messages.at(-1).content;
        await gate.pass();
        return { calls: [{ name: 'inner', arguments: { [tools[0].function.parameters.required[0]]: 'Go' } }] };
      }),
    );
    const inner = (instructions: string) => ({ instructions, description: 'Inner.', internal: true });
    const { client, reload } = await start({
      models: { main: modelAt(old.url) },
      agents: { helper: { instructions: 'Outer', tools: ['inner'] }, inner: inner('Old inner') },
    });
    const running = ask(client);
    await gate.reached;
    await reload({ agents: { ...saying('Two'), inner: inner('New inner') } });
    await reload({ agents: { ...saying('Three'), inner: inner('New inner') } });
    expect(await ask(client)).toBe('Three');
    expect(connectionClosed).toBe(false);
    gate.open();
    expect(await running).toContain('Old inner');
    // Idle connections would last four seconds by themselves.
    await until(() => connectionClosed, 3000);
  });

  it('fails no request while it happens', async () => {
    const { client, reload, upstream } = await start({});
    let done = false;
    const callers = [1, 2, 3, 4].map(async () => {
      const answers = [];
      while (!done) answers.push(await ask(client));
      return answers;
    });
    for (let round = 0; round < 10; round++) {
      const heard = upstream.requests.length;
      await reload({ models: { main: modelAt(upstream.url, { max_queue: 100 + (round >> 1) }) } });
      await until(() => upstream.requests.length > heard);
    }
    done = true;
    expect(new Set((await Promise.all(callers)).flat())).toEqual(new Set(['One']));
  });

  it('swaps keys, limits, masking and webhooks, and is in the audit trail', async () => {
    const hooks = closing(await startBackend());
    const keys = (key: string) => ({ auth: { keys: [{ key, roles: ['invoke', 'admin'] }] } });
    const { client, gateway, reload } = await start(keys('old'));
    const as = (key: string) => client.with({ authorization: `Bearer ${key}` });
    expect(gateway.mask({ shoe: 44 })).toEqual({ shoe: 44 });
    await reload({
      ...keys('new'),
      limits: { per_tenant: { rate: { requests: 1, per: '1h' } } },
      masking: { fields: ['shoe'] },
      webhooks: [{ url: hooks.url, secret: 'secret' }],
    });
    const statuses = [];
    for (const key of ['old', 'new', 'new']) statuses.push((await as(key).query({ content: 'Hi' })).status);
    expect(statuses).toEqual([401, 200, 429]);
    expect(gateway.mask({ shoe: 44 })).not.toEqual({ shoe: 44 });
    expect((await until(() => hooks.ledger[0])).args.type).toBe('run.finished');

    await expect(reload({})).rejects.toThrow('no credentials');
    expect((await client.get('/agents')).status).toBe(401);
    const { items } = (await as('new').get('/audit?type=configuration.reloaded')).data;
    expect(items.map(({ status }: any) => status)).toEqual(['error', 'ok']);
  });

  it('applies nothing of a bad file, and logs its line and fix', async () => {
    const { client, reload, logs, upstream } = await start({});
    const agents = { helper: { instructions: 'Two', tools: ['nope'] } };
    await expect(reload({ agents, auth: { keys: [{ key: 'new' }] } })).rejects.toThrow('nope');
    await expect(reload({ models: { main: modelAt(upstream.url, { api_key: '${UNSET}' }) } })).rejects.toThrow();
    expect(logs.at(-1).reason).toMatch(/gateway\.yaml:\d+: models\.main\.api_key: The variable UNSET is not set\. Set/);
    expect(await ask(client)).toBe('One');
  });

  it('discards what it built when a file changed meanwhile', async () => {
    const { client, gateway, path, save } = await start({});
    const files = new WatchedFiles([]);
    const read = () => {
      save({ agents: saying('Half') });
      const settings = loadSettings({ config: path('gateway.yaml'), env: {} });
      save({ agents: saying('Half and more') });
      return settings;
    };
    const reloading = files.record(() => gateway.reload({ read, assertSettled: files.assertSettled }));
    await expect(reloading).rejects.toThrow('changed while it was read');
    expect(await ask(client)).toBe('One');
  });

  it('keeps an open breaker while the models are unchanged', async () => {
    const failing = closing(await startUpstream(() => ({ status: 500 })));
    const models = (reset: string) => ({ main: modelAt(failing.url, { breaker: { failures: 1, reset } }) });
    const { client, reload } = await start({ models: models('1h') });
    await ask(client);
    await reload({ models: models('1h'), agents: saying('Two') });
    await ask(client);
    expect(failing.requests).toHaveLength(1);
    await reload({ models: models('2h') });
    await ask(client);
    expect(failing.requests).toHaveLength(2);
  });

  it('names the settings that need a restart, for as long as they differ', async () => {
    const { reload, logs } = await start({});
    const fixed = { sessions: { ttl: '1h' }, background: { concurrency: 1 } };
    for (const config of [fixed, fixed, {}]) await reload(config);
    const named = ['sessions.ttl', 'background.concurrency'];
    expect(logs.filter(({ msg }) => /restart/.test(msg)).map(({ settings }) => settings)).toEqual([named, named]);
  });

  it('takes new media settings, and asks for no restart', async () => {
    const { gateway, reload, logs } = await start({});
    await reload({ media: { max_count: 3 } });
    expect(gateway.media.settings.max_count).toBe(3);
    expect(logs.filter(({ msg }) => /restart/.test(msg))).toEqual([]);
  });

  it('says that a section which was absent at start-up needs a restart', async () => {
    const { upstream, reload, logs } = await start({});
    const { host } = new URL(upstream.url);
    await reload({ rabbitmq: { url: `amqp://${host}` }, nacos: { servers: host } });
    expect(logs.find(({ msg }) => /restart/.test(msg))?.settings).toEqual(['rabbitmq', 'nacos']);
  });

  it.each([
    ['down', () => ({ status: 503 })],
    ['slow', () => new Promise<void>(() => undefined)],
  ])('keeps the tools of an unchanged source that is %s, and only of that one', async (_state, trouble) => {
    const service = closing(await startBackend());
    const paths = { '/orders': { get: { operationId: 'listOrders' } } };
    service.handler = () => ({ body: { openapi: '3.0.1', paths } });
    const configOf = (path: string) => ({
      tools: { erp: { openapi: service.url + path, startup_wait: '500ms' } },
      agents: { helper: { instructions: 'Help.', tools: ['erp'] } },
    });
    const { gateway, reload } = await start(configOf('/docs'));
    const names = () => gateway.agents.find()!.tools.map(({ name }) => name);
    await until(() => names().length);
    service.handler = trouble;
    await reload(configOf('/docs'));
    await reload(configOf('/docs'));
    expect(names()).toEqual(['listOrders']);
    await reload(configOf('/other'));
    expect(names()).toEqual([]);
  });
});

describe('a gateway that serves', () => {
  const modelEnv = async () => ({ OPENAI_BASE_URL: closing(await startUpstream(echoing)).url, OPENAI_MODEL: 'any' });

  it('follows a rename on save, a half-written file, a deleted one, and a prompt that comes late', async () => {
    const { serve, write, path } = project({ 'gateway.yaml': { agents: saying('One') } });
    const gateway = await serve(await modelEnv());
    write('next', { agents: saying('Two') });
    renameSync(path('next'), path('gateway.yaml'));
    await gateway.logged(/^Reloaded/);

    write('gateway.yaml', 'agents:\n  helper: { instructions: "Thr');
    expect((await gateway.logged(/not reloaded/)).reason).toMatch(/gateway\.yaml:2: Not valid YAML/);
    rmSync(path('gateway.yaml'));
    expect((await gateway.logged(/not reloaded/, 2)).reason).toContain('gone');
    write('gateway.yaml', { agents: { helper: { instructions_file: 'prompt.md' } } });
    expect((await gateway.logged(/not reloaded/, 3)).reason).toContain('prompt.md does not exist');
    expect(await ask(gateway)).toBe('Two');

    write('prompt.md', 'Three');
    await gateway.logged(/^Reloaded/, 2);
    expect(await ask(gateway)).toBe('Three');
  });

  it("follows a ConfigMap's swap of links, and a local OpenAPI file", async () => {
    const config = {
      tools: { erp: { openapi: '../api.json', base_url: 'http://127.0.0.1' } },
      agents: { helper: { instructions_file: 'prompt.md', tools: ['erp'] } },
    };
    const { serve, write, path } = project({ 'api.json': ordersDocument() });
    const publish = (version: string) => {
      write(`map/..${version}/gateway.yaml`, config);
      write(`map/..${version}/prompt.md`, version);
      symlinkSync(`..${version}`, path('map/..data_tmp'));
      renameSync(path('map/..data_tmp'), path('map/..data'));
    };
    publish('One');
    for (const name of ['gateway.yaml', 'prompt.md']) symlinkSync(`..data/${name}`, path(`map/${name}`));
    const gateway = await serve({ ...(await modelEnv()), GATEWAY_CONFIG: 'map/gateway.yaml' });
    publish('Two');
    rmSync(path('map/..One'), { recursive: true });
    await gateway.logged(/^Reloaded/);
    expect(await ask(gateway)).toBe('Two');

    write('api.json', ordersDocument({ '/stock': { get: { operationId: 'getStock' } } }));
    await gateway.logged(/^Reloaded/, 2);
    expect((await gateway.get('/agents')).data.items[0].tools).toEqual(['listOrders', 'getStock']);
  });

  it('reloads on SIGHUP, takes a new key from .env, and points out an edited module', async () => {
    const tools = { local: { description: 'Local.', module: 'tool.mjs' } };
    const { serve, write } = project({
      'gateway.yaml': { tools, agents: { helper: { instructions: 'One', tools: ['local'] } } },
      'tool.mjs': 'export default () => 1;',
      '.env': 'GATEWAY_API_KEY=old',
    });
    const gateway = await serve(await modelEnv());
    gateway.child.kill('SIGHUP');
    await gateway.logged(/^Reloaded/);

    write('.env', 'GATEWAY_API_KEY=new\nLOG_LEVEL=debug');
    expect((await gateway.logged(/^These settings/)).settings).toEqual(['LOG_LEVEL']);
    expect(await ask(gateway.with({ authorization: 'Bearer old' }))).toBeUndefined();
    expect(await ask(gateway.with({ authorization: 'Bearer new' }))).toBe('One');

    write('tool.mjs', 'export default () => 2;');
    expect((await gateway.logged(/^Edited modules/)).modules).toEqual([expect.stringContaining('tool.mjs')]);
    gateway.child.kill('SIGTERM');
    expect((await gateway.ended).code).toBe(0);
  });
});
