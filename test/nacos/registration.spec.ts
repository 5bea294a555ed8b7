import { loadSettings } from '../../src/config/settings.js';
import { reachableAddress } from '../../src/nacos/address.js';
import { modelAt, project } from '../cli/command.js';
import { Gate } from '../support/backend.js';
import { until } from '../support/client.js';
import { startGateway } from '../support/gateway.js';
import { startUpstream } from '../support/upstream.js';
import { afterTest, startService } from '../tool-sources/harness.js';
import { startNacos } from './stand-in.js';

const agents = { main: { instructions: 'Help.' } };
const login = { username: 'gateway', password: 'hunter2 &密' };

async function start(nacos: any, env = {}) {
  const upstream = await startUpstream();
  afterTest(upstream.close);
  const register = nacos.register !== false && { heartbeat: '20ms', ...nacos.register };
  const config = { models: { main: modelAt(upstream.url) }, agents, nacos: { ...nacos, register } };
  const gateway = await startGateway({ config, env });
  afterTest(gateway.close);
  return { gateway, upstream, port: new URL(gateway.url).port, log: () => JSON.stringify(gateway.logs) };
}

describe.each(['v3', 'v1'])('registration over the %s API', (api) => {
  it('logs in, registers, beats, and registers again when Nacos has forgotten it', async () => {
    const nacos = await startNacos(api, login.password);
    const register = { service: 'agents', weight: 3, metadata: { zone: '杭州 a&b' } };
    const { port, log } = await start({ servers: nacos.url, ...login, namespace: 'prod', group: 'AI', register });
    await until(() => nacos.count('beat') >= 2);
    const key = `prod/AI@@agents/127.0.0.1:${port}`;
    expect(nacos.instances.get(key)).toMatchObject({ weight: '3', metadata: '{"zone":"杭州 a&b"}', ephemeral: 'true' });
    expect([nacos.count('login'), nacos.count('register')]).toEqual([1, 1]);

    nacos.instances.clear();
    nacos.tokens.clear();
    await until(() => nacos.instances.has(key));
    expect(log() + nacos.requests.map(({ url }) => url)).not.toMatch(/hunter2|token-/);
  });

  it('deregisters while runs are still draining, and for good', async () => {
    const nacos = await startNacos(api);
    const { gateway, upstream } = await start({ servers: nacos.url }, { SHUTDOWN_TIMEOUT: '30s' });
    const gate = new Gate();
    upstream.handler = gate.before('Done.');
    const reply = gateway.query({ content: 'Hello' });
    await Promise.all([gate.reached, until(() => nacos.instances.size)]);
    const closed = gateway.close();
    await until(() => !nacos.instances.size);
    gate.open();
    expect((await reply).data.content).toBe('Done.');
    await closed;
    expect(nacos.actions.at(-1)).toBe('deregister');
  });
});

it('renews a token before it expires', async () => {
  const nacos = Object.assign(await startNacos('v3', login.password), { tokenTtl: 0.1 });
  await start({ servers: nacos.url, ...login });
  await until(() => nacos.count('login') >= 3);
  expect(nacos.count('refusal')).toBe(1);
});

it('starts while every server is down, and registers with the one that comes back', async () => {
  const [first, second] = [await startNacos('v3'), await startNacos('v3')];
  await Promise.all([first.stop(), second.stop()]);
  const servers = `${new URL(first.url).host}, ${second.url}/nacos/`;
  const { gateway, log } = await start({ servers, register: { ip: 'gateway.internal', port: 80 } });
  expect((await gateway.query({ content: 'Hello' })).status).toBe(200);
  await until(() => log().includes('ECONNREFUSED'));
  await second.resume();
  await until(() => second.instances.has('public/DEFAULT_GROUP@@agent-gateway/gateway.internal:80'));
  expect(log().match(/cannot register/g)).toHaveLength(1);
});

it('starts and stops while Nacos hangs', async () => {
  const hanging = await startService(() => undefined);
  const { gateway, log } = await start({ servers: hanging.url });
  await until(() => hanging.requests.length);
  await gateway.close();
  expect(log()).toContain('could not deregister');
});

it('names a wrong password as the cause without showing it', async () => {
  const nacos = await startNacos('v3', 'another');
  const { log } = await start({ servers: nacos.url, ...login });
  await until(() => log().includes('nacos.password'));
  expect(log()).not.toContain('hunter2');
});

it('advertises no address that others cannot call', async () => {
  const local = ['http://127.0.0.1:8848/nacos'];
  expect(await reachableAddress('10.1.2.3', local)).toBe('10.1.2.3');
  for (const any of ['0.0.0.0', '::']) expect(await reachableAddress(any, local)).toMatch(/^[1-9][\d.]+$/);
  await expect(reachableAddress('127.0.0.1', ['http://nacos.invalid/nacos'])).rejects.toThrow('Set HOST');
});

describe('the settings', () => {
  const read = (nacos: any) => loadSettings({ config: { agents, nacos }, env: {}, requireModel: false }).file.nacos!;

  it("take Spring's server-addr, empty credentials and a switch from the environment", () => {
    expect(read({ servers: 'a,b:9000 https://c/registry', username: '', password: '', namespace: '' })).toMatchObject({
      servers: ['http://a:8848/nacos', 'http://b:9000/nacos', 'https://c/registry'],
      register: { service: 'agent-gateway', heartbeat: 5000 },
    });
    for (const register of [false, 'false']) expect(read({ servers: 'a', register }).register).toBeUndefined();
  });

  it.each([
    [{ register: { ip: '0.0.0.0' } }, 'Nobody can call'],
    [{ register: { ip: '::' } }, 'Nobody can call'],
    [{ register: { heartbeat: '20s' } }, 'every 10s'],
    [{ register: { servce: 'x' } }, '"service"'],
    [{ username: 'gateway' }, 'both'],
    [{ servers: 'user:hunter2@a' }, 'cannot hold a user name'],
    [{ servers: 'a:b:c' }, 'whole address'],
  ])('refuse %j', (fields, message) => {
    expect(() => read({ servers: 'a', ...fields })).toThrow(message);
  });
});

it('is covered by check --connect, which registers nothing', async () => {
  const [nacos, down, upstream] = [
    await startNacos('v1', login.password),
    await startNacos('v3'),
    await startUpstream(),
  ];
  afterTest(upstream.close);
  await down.stop();
  nacos.add('orders', nacos);
  const tool = (name: string) => ({ description: 'Reads.', http: { url: `nacos://${name}/x` } });
  const { run } = project({
    'gateway.yaml': {
      models: { main: modelAt(upstream.url) },
      nacos: { servers: [nacos.url, down.url], ...login },
      tools: { orders: tool('orders'), stock: tool('stock') },
      agents: { main: { ...agents.main, tools: ['orders', 'stock'] } },
    },
  });
  expect((await run(['check'])).code).toBe(0);
  expect(nacos.requests).toEqual([]);
  const { code, stdout } = await run(['check', '--connect']);
  expect(code).toBe(3);
  expect(stdout).toMatch(/^ok +Nacos at .*v1 API\nFAIL +Nacos at .*ECONNREFUSED/m);
  expect(stdout).toMatch(/^ok +nacos:\/\/orders: 1 healthy instance\nFAIL +nacos:\/\/stock: 0 healthy/m);
  expect(nacos.count('register')).toBe(0);
});
