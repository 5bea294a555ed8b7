import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { Redis } from 'ioredis';

export const hasRedis = spawnSync('redis-server', ['--version']).status === 0;
if (!hasRedis) {
  if (process.env.CI) throw new Error('redis-server is not on the PATH, and in CI no test may be skipped.');
  process.stderr.write('redis-server is not on the PATH, so the tests on real Redis are skipped.\n');
}

export interface RedisOptions {
  /** An append-only file, synced on every write. */
  persistent?: boolean;
  password?: string;
  /** More arguments for redis-server. */
  args?: string[];
}

export interface TestRedis {
  readonly url: string;
  readonly port: number;
  /** Of the current process: it changes with a restart. */
  readonly pid: number;
  /** Runs one command on a connection of its own. */
  call(command: string, ...args: (string | number)[]): Promise<any>;
  /** Shuts down cleanly. */
  stop(): Promise<void>;
  kill(): Promise<void>;
  /** Starts again on the same port and files, after a clean stop if it is still running. */
  restart(): Promise<void>;
  close(): Promise<void>;
}

const running = new Set<ChildProcess>();
process.once('exit', () => running.forEach((child) => child.kill('SIGKILL')));

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Tries until `check` gives something truthy without throwing, and returns that. */
export async function until<T>(check: () => T | Promise<T>, timeoutMs = 30_000): Promise<NonNullable<T>> {
  const deadline = performance.now() + timeoutMs;
  for (let cause: unknown; ; await setTimeout(25)) {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > deadline) throw new Error(`Still not true after ${timeoutMs} ms: ${check}`, { cause });
  }
}

export function startRedis({ persistent, password, args = [] }: RedisOptions = {}): Promise<TestRedis> {
  const persistence = persistent ? ['--appendonly', 'yes', '--appendfsync', 'always'] : [];
  const replication = ['--repl-diskless-sync-delay', '0', '--repl-ping-replica-period', '1'];
  return startServer('', ['--save', '', ...replication, ...persistence, ...args], password);
}

async function startServer(config: string, args: string[], password?: string, attempts = 3): Promise<TestRedis> {
  const directory = mkdtempSync(join(tmpdir(), 'gateway-redis-'));
  const port = await freePort();
  const file = join(directory, 'redis.conf');
  writeFileSync(file, `bind 127.0.0.1\nport ${port}\n${password ? `requirepass "${password}"\n` : ''}${config}`);
  let child: ChildProcess;

  async function launch() {
    const started = (child = spawn('redis-server', [file, ...args], {
      cwd: directory,
      stdio: ['ignore', 'pipe', 'pipe'],
    }));
    running.add(started);
    let output = '';
    await new Promise<void>((resolve, reject) => {
      const read = (chunk: Buffer) => {
        output = (output + chunk).slice(-4000);
        if (/Ready to accept connections|\+monitor/.test(output)) resolve();
      };
      started.stdout.on('data', read);
      started.stderr.on('data', read);
      started.on('error', reject).on('close', () => {
        running.delete(started);
        reject(new Error(`redis-server did not start:\n${output}`));
      });
    });
  }

  async function end(signal: NodeJS.Signals) {
    if (!running.has(child)) return;
    const closed = once(child, 'close');
    child.kill(signal);
    // A test may have frozen it.
    child.kill('SIGCONT');
    await closed;
  }

  const server: TestRedis = {
    url: `redis://${password ? `:${encodeURIComponent(password)}@` : ''}127.0.0.1:${port}`,
    port,
    get pid() {
      return child.pid!;
    },
    async call(command, ...values) {
      const client = new Redis({
        host: '127.0.0.1',
        port,
        password,
        protocol: 2,
        retryStrategy: null,
        enableReadyCheck: false,
      });
      client.on('error', () => {});
      return client.call(command, ...values).finally(() => client.disconnect());
    },
    stop: () => end('SIGTERM'),
    kill: () => end('SIGKILL'),
    restart: () => end('SIGTERM').then(launch),
    close: () => end('SIGKILL').then(() => rmSync(directory, { recursive: true, force: true })),
  };
  try {
    await launch();
    return server;
  } catch (error) {
    await server.close();
    // Another process can take the port between our finding it free and the server's start.
    if (attempts > 1 && String(error).includes('already in use'))
      return startServer(config, args, password, attempts - 1);
    throw error;
  }
}

/** Starts servers together, and leaves none running if that fails. */
async function startGroup<T>(build: (servers: TestRedis[]) => Promise<T>) {
  const servers: TestRedis[] = [];
  const close = async () => void (await Promise.all(servers.map((server) => server.close())));
  try {
    return { ...(await build(servers)), close };
  } catch (error) {
    await close();
    throw error;
  }
}

const hostsOf = (servers: TestRedis[]) => servers.map(({ port }) => `127.0.0.1:${port}`).join(',');
const credentials = (password?: string) => (password ? `:${encodeURIComponent(password)}@` : '');

/** Three primaries, each with a replica if asked. */
export function startCluster({ replicas = false, ...options }: RedisOptions & { replicas?: boolean } = {}) {
  return startGroup(async (nodes) => {
    const busPorts: number[] = [];
    for (let count = replicas ? 6 : 3; count > 0; count--) {
      const busPort = await freePort();
      const args = ['--cluster-enabled', 'yes', '--cluster-port', `${busPort}`, '--cluster-node-timeout', '2000'];
      nodes.push(await startRedis({ ...options, args: [...args, '--masterauth', options.password ?? ''] }));
      busPorts.push(busPort);
    }
    const bounds = [0, 5461, 10923, 16384];
    for (const [position, node] of nodes.entries()) {
      await node.call('CLUSTER', 'SET-CONFIG-EPOCH', position + 1);
      if (position < 3) await node.call('CLUSTER', 'ADDSLOTSRANGE', bounds[position]!, bounds[position + 1]! - 1);
    }
    for (const node of nodes.slice(1)) await node.call('CLUSTER', 'MEET', '127.0.0.1', nodes[0]!.port, busPorts[0]!);
    for (const [position, node] of nodes.slice(3).entries()) {
      const primary = nodes[position]!;
      await until(async () => node.call('CLUSTER', 'REPLICATE', await primary.call('CLUSTER', 'MYID')));
      await until(() => isReplicated(primary));
    }
    for (const node of nodes) {
      await until(async () => (await node.call('CLUSTER', 'INFO')).includes('cluster_state:ok'));
      if (replicas) await until(async () => (await node.call('CLUSTER', 'NODES')).match(/slave/g).length === 3);
    }
    return { url: `redis+cluster://${credentials(options.password)}${hostsOf(nodes.slice(0, 3))}`, nodes };
  });
}

/** A replica is called online a moment before it follows the primary, so this waits for an acknowledged ping. */
export async function isReplicated(primary: TestRedis): Promise<boolean> {
  const info = await primary.call('INFO', 'replication');
  return /state=online,offset=[1-9]/.test(info);
}

/** A primary, a replica and three sentinels. A password guards them all. */
export function startSentinel(options: RedisOptions = {}) {
  const { password } = options;
  return startGroup(async (servers) => {
    const args = [...(options.args ?? []), '--masterauth', password ?? ''];
    const primary = await startRedis({ ...options, args });
    servers.push(primary);
    const replica = await startRedis({ ...options, args: [...args, '--replicaof', '127.0.0.1', `${primary.port}`] });
    servers.push(replica);
    await until(() => isReplicated(primary));

    const config = [
      `sentinel monitor mymaster 127.0.0.1 ${primary.port} 2`,
      'sentinel down-after-milliseconds mymaster 1500',
      'sentinel failover-timeout mymaster 3000',
      password ? `sentinel auth-pass mymaster "${password}"` : '',
    ].join('\n');
    for (let count = 0; count < 3; count++) servers.push(await startServer(config, ['--sentinel'], password));
    const sentinels = servers.slice(2);
    const everySentinel = async (text: string) => {
      for (const sentinel of sentinels) {
        await until(async () => (await sentinel.call('INFO', 'sentinel')).includes(text), 60_000);
      }
    };
    await everySentinel('slaves=1,sentinels=3');

    const query = password ? `?sentinel_password=${encodeURIComponent(password)}` : '';
    return {
      url: `redis+sentinel://${credentials(password)}${hostsOf(sentinels)}/mymaster${query}`,
      primary,
      replica,
      /** Kills the primary, and resolves once the sentinels name the replica in its place. */
      async failover() {
        await primary.kill();
        await everySentinel(`address=127.0.0.1:${replica.port},`);
      },
    };
  });
}
