import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect, type Message, type Options } from 'amqplib';
import { parseJson, stringifyJson } from '../../src/core/json.js';
import { freePort, until } from './redis.js';

/** Debian's own `rabbitmq-server` command would switch to the system's user and directories. */
const command = process.env.RABBITMQ_SERVER ?? '/usr/lib/rabbitmq/bin/rabbitmq-server';

export const hasRabbitMq = existsSync(command);
if (!hasRabbitMq) {
  if (process.env.CI) throw new Error(`${command} is missing, and in CI no test may be skipped.`);
  process.stderr.write(`${command} is missing, so the tests on a real RabbitMQ are skipped.\n`);
}

export interface TestRabbitMq {
  readonly url: string;
  /** Of the current process: it changes with a restart. */
  readonly pid: number;
  kill(): Promise<void>;
  /** Starts again on the same port and files. */
  restart(): Promise<void>;
  close(): Promise<void>;
}

const running = new Set<ChildProcess>();
process.once('exit', () => running.forEach((child) => child.kill('SIGKILL')));

function start(program: string, args: string[], env: NodeJS.ProcessEnv) {
  const child = spawn(program, args, { env, cwd: env.HOME, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const pipe of [child.stdout, child.stderr]) pipe.on('data', (text) => (output = (output + text).slice(-4000)));
  running.add(child);
  const exited = once(child, 'exit').finally(() => running.delete(child));
  return { child, output: () => output, kill: async () => void (child.kill('SIGKILL'), await exited) };
}

/** A broker on loopback with its own directory, node name, ports and epmd. `flags` go to Erlang. */
export async function startRabbitMq(flags = ''): Promise<TestRabbitMq> {
  const home = mkdtempSync(join(tmpdir(), 'gateway-rabbitmq-'));
  const [port, distributionPort, epmdPort] = [await freePort(), await freePort(), await freePort()];
  const url = `amqp://127.0.0.1:${port}`;
  writeFileSync(join(home, 'rabbitmq.conf'), `listeners.tcp.1 = 127.0.0.1:${port}\n`);
  writeFileSync(join(home, 'enabled_plugins'), '[].\n');
  writeFileSync(join(home, 'rabbitmq-env.conf'), '');
  const env = {
    PATH: process.env.PATH,
    LANG: 'C.UTF-8',
    HOME: home,
    ERL_EPMD_ADDRESS: '127.0.0.1',
    ERL_EPMD_PORT: String(epmdPort),
    RABBITMQ_NODENAME: `test-${port}@localhost`,
    RABBITMQ_DIST_PORT: String(distributionPort),
    RABBITMQ_CONF_ENV_FILE: join(home, 'rabbitmq-env.conf'),
    RABBITMQ_CONFIG_FILE: join(home, 'rabbitmq.conf'),
    RABBITMQ_ADVANCED_CONFIG_FILE: join(home, 'advanced.config'),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(home, 'enabled_plugins'),
    RABBITMQ_MNESIA_BASE: join(home, 'data'),
    RABBITMQ_LOG_BASE: join(home, 'log'),
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS:
      '+S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}',
    RABBITMQ_SERVER_START_ARGS: flags,
    // With this the script becomes the Erlang process, where it would otherwise leave one behind when it is killed.
    RUNNING_UNDER_SYSTEMD: 'true',
  };
  // The broker's own epmd would be a daemon that outlives it.
  const epmd = start('epmd', [], env);
  let server: ReturnType<typeof start>;

  async function restart() {
    await server?.kill();
    server = start(command, [], env);
    const isUp = async () => !running.has(server.child) || (await (await connect(url)).close(), true);
    await until(isUp, 180_000);
    if (!running.has(server.child)) throw new Error(`RabbitMQ did not start:\n${server.output()}`);
  }

  async function close() {
    await Promise.all([server.kill(), epmd.kill()]);
    rmSync(home, { recursive: true, force: true, maxRetries: 3 });
  }

  await restart().catch(async (error) => (await close(), Promise.reject(error)));
  return {
    url,
    get pid() {
      return server.child.pid!;
    },
    restart,
    close,
    kill: () => server.kill(),
  };
}

export type Received = Message & { readonly body: any };

/** A backend's side of the broker. */
export async function connectSender(url: string) {
  const connection = (await connect(url, { noDelay: true })).on('error', () => undefined);
  const channel = (await connection.createConfirmChannel()).on('error', () => undefined);
  return {
    channel,
    /** A body that is text or bytes is sent as it is. Resolves to the message id once the broker has confirmed it. */
    async send(queue: string, body: unknown, options: Options.Publish = {}) {
      const content = Buffer.isBuffer(body) ? body : Buffer.from(typeof body === 'string' ? body : stringifyJson(body));
      const properties = { persistent: true, contentType: 'application/json', messageId: randomUUID(), ...options };
      await new Promise<void>((resolve, reject) =>
        channel.sendToQueue(queue, content, properties, (error) => (error ? reject(error) : resolve())),
      );
      return properties.messageId;
    },
    /** A list that grows with the queue's messages. */
    async collect(queue: string) {
      const received: Received[] = [];
      const take = (message: Message | null) =>
        message &&
        received.push({
          ...message,
          get body() {
            return parseJson(message.content.toString());
          },
        });
      await channel.consume(queue, take, { noAck: true });
      return received;
    },
    count: async (queue: string) => (await channel.checkQueue(queue)).messageCount,
    close: () => connection.close().catch(() => undefined),
  };
}

export type Sender = Awaited<ReturnType<typeof connectSender>>;
