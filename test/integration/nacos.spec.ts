import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { silent } from '../../src/cli/check/report.js';
import { nacosSchema } from '../../src/config/nacos-schema.js';
import { NacosClient } from '../../src/nacos/client.js';
import { Registration } from '../../src/nacos/registration.js';
import { until } from '../support/client.js';
import { temporaryDirectory } from '../support/gateway.js';
import { describeWith, execute, freePort, inRepository, quickJvm } from '../support/java.js';
import { afterTest, startAgent, startService } from '../tool-sources/harness.js';

const launcher = inRepository('test/integration/nacos-server');
const password = 'hunter2 &+';

function properties(port: number, home: string) {
  return {
    'nacos.standalone': true,
    'nacos.home': home,
    'user.home': home,
    'nacos.server.main.port': port,
    'server.address': '127.0.0.1',
    'nacos.server.ip': '127.0.0.1',
    'nacos.remote.grpc.listen.ip': '127.0.0.1',
    'management.defaults.metrics.export.enabled': false,
    'management.elastic.metrics.export.enabled': false,
    'management.influx.metrics.export.enabled': false,
    'nacos.core.auth.enabled': true,
    'nacos.core.auth.caching.enabled': false,
    'nacos.core.auth.system.type': 'nacos',
    'nacos.core.auth.server.identity.key': 'test',
    'nacos.core.auth.server.identity.value': 'test',
    'nacos.core.auth.plugin.nacos.token.secret.key': btoa('a key of at least thirty-two bytes'),
  };
}

describeWith(['java', 'mvn'], 'a real Nacos 3.1', () => {
  let section: object;
  let stop: (() => Promise<void>) | undefined;
  afterAll(() => stop?.());

  beforeAll(async () => {
    const { path: home, remove } = temporaryDirectory();
    const classPath = join(home, 'class-path');
    await execute('mvn', ['-B', '-q', 'dependency:build-classpath', `-Dmdep.outputFile=${classPath}`], launcher);
    writeFileSync(join(home, 'application.properties'), '');
    // It also takes the ports 1000 below, and 1000 and 1001 above. These lie under the range that others are given.
    const port = 20_000 + ((await freePort()) % 10_000);
    const options = [
      quickJvm,
      ...['lang', 'lang.reflect', 'util'].map((name) => `--add-opens=java.base/java.${name}=ALL-UNNAMED`),
      ...Object.entries(properties(port, home)).map(([name, value]) => `-D${name}=${value}`),
      `--class-path=${home}${delimiter}${readFileSync(classPath, 'utf8')}`,
    ];
    const server = spawn('java', [...options, join(launcher, 'Launcher.java')], { cwd: home });
    const closed = once(server, 'close');
    stop = () => (server.kill('SIGKILL'), closed.then(remove));
    let output = '';
    for (const stream of [server.stdout, server.stderr]) stream.on('data', (text) => (output += text));
    await until(() => server.exitCode !== null || output.includes('API started successfully'), 180_000);
    if (server.exitCode !== null) throw new Error(output.slice(-5000));
    const url = `http://127.0.0.1:${port}/nacos`;
    await fetch(`${url}/v3/auth/user/admin`, { method: 'POST', body: new URLSearchParams({ password }) });
    section = { servers: url, username: 'nacos', password, namespace: 'prod', group: 'AI' };
  });

  function connect(api: 'v1' | 'v3', more = {}) {
    const settings = nacosSchema.parse({ ...section, ...more });
    const client = new NacosClient(settings);
    client.servers[0]!.api = api;
    afterTest(() => client.close());
    return { client, settings };
  }

  it.each(['v3', 'v1'] as const)('keeps an instance alive, takes it again and drops it, over %s', async (api) => {
    const short = { 'preserved.heart.beat.timeout': '4000', 'preserved.heart.beat.interval': '1000' };
    const register = { service: api, weight: 3, heartbeat: '200ms', metadata: { secure: 'true', ...short } };
    const { client, settings } = connect(api, { register });
    const fields = { serviceName: api, ip: '127.0.0.1', port: '81' };
    await client.call('register', { ...fields, port: '82', metadata: JSON.stringify(short) });
    const registration = new Registration(
      settings.register!,
      { address: '127.0.0.1', port: 81, family: 'IPv4' },
      client,
      silent,
    );
    const listed = (count: number) => until(async () => (await client.instances(api)).length === count);

    await listed(2);
    // The one that sends no heartbeats lapses.
    await listed(1);
    expect(await client.instances(api)).toEqual([{ origin: 'https://127.0.0.1:81', weight: 3 }]);
    for (const elsewhere of [{ group: 'OTHER' }, { namespace: 'other' }]) {
      expect(await connect(api, elsewhere).client.instances(api)).toEqual([]);
    }
    await client.call('deregister', fields);
    await until(
      async () => (await client.call('beat', { ...fields, heartBeat: 'true' })).code === (api === 'v3' ? 0 : 10200),
    );
    await listed(1);
    await registration.end();
    await until(async () => !(await client.instances(api)).length, 3000);
    expect(client.servers[0]!.api).toBe(api);
    await expect(connect(api, { password: 'wrong' }).client.instances(api)).rejects.toThrow('nacos.password');
  });

  it('lists a gateway while it runs, and leads its tool to a service', async () => {
    const { client } = connect('v3');
    const orders = await startService(() => 'Shipped.');
    await client.call('register', { serviceName: 'orders', ip: '127.0.0.1', port: new URL(orders.url).port });
    await until(async () => (await client.instances('orders')).length);
    const tools = { look: { description: 'Looks.', http: { url: 'nacos://orders/7' } } };
    const { gateway, call } = await startAgent(tools, undefined, {}, { nacos: section });
    expect((await call('look')).text).toBe('Shipped.');
    expect(await until(async () => (await client.instances('agent-gateway'))[0]?.origin)).toBe(gateway.url);
    await gateway.close();
    await until(async () => !(await client.instances('agent-gateway')).length, 3000);
  });
});
