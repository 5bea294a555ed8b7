// One measurement is one new server process, with an empty Redis and an empty data folder.
import { mkdirSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { allowedCores, freePort, spawnPinned, startListening } from './processes.mjs';
import { startBroker } from './rabbitmq.mjs';
import { servers } from './servers.mjs';
import { storedBytes } from './stored-bytes.mjs';
import { rssMb } from './usage.mjs';

const here = (name) => join(import.meta.dirname, name);
const settleMs = 3000;

/** Starts what all servers share. `node` runs every process; `scratch` is a folder for logs and data. */
export async function startRig({ node, main, scratch, seconds, warmup, profileFolder }) {
  async function start(name, command) {
    const port = await freePort();
    const log = join(scratch, `${name}.log`);
    const started = await startListening([...command, port], { port, log, cwd: scratch }).catch((cause) => {
      throw new Error(`${name} ${cause.message}`, { cause });
    });
    return { ...started, address: `127.0.0.1:${port}` };
  }
  const upstream = await start('upstream', [node, here('upstream.mjs')]);
  const sink = await start('sink', [node, here('otlp-sink.mjs')]);
  const dataFolder = join(scratch, 'data');
  /** Runs only while its row is measured. */
  let broker;

  async function load(row, server, redis, options) {
    const target = ['--port', server.port, '--pid', server.pid, '--redis-pid', redis.pid];
    if (broker) target.push('--broker', broker.url);
    const child = spawnPinned([node, 'load.mjs', ...target, ...options, ...(row.load ?? [])], { cwd: here('.') });
    const [output, errors] = await Promise.all([text(child.stdout), text(child.stderr)]);
    if (!output) throw new Error(`the load stopped: ${/^\w*Error.*/m.exec(errors)?.[0] ?? errors}`);
    const result = JSON.parse(output);
    if (result.wrong) throw new Error(`${result.wrong} wrong replies, the first: ${result.first_wrong_reply}`);
    return result;
  }

  async function startServer(row, redis, nodeOptions) {
    rmSync(dataFolder, { recursive: true, force: true });
    mkdirSync(dataFolder);
    const port = await freePort();
    // Nothing is inherited, so that no setting, .env file or tracing key of the machine takes part.
    const env = {
      PATH: process.env.PATH,
      NODE_ENV: 'production',
      DO_NOT_TRACK: '1',
      PORT: port,
      UPSTREAM_URL: `http://${upstream.address}/v1`,
      REDIS_URL: `redis://${redis.address}`,
      DATA_DIR: dataFolder,
      GATEWAY_CONFIG: broker?.config ?? here('gateway.yaml'),
      OTEL_EXPORTER_OTLP_ENDPOINT: row.exportsSpans ? `http://${sink.address}` : undefined,
      ...row.environment,
    };
    const command = [node, ...nodeOptions, row.peer ? here(row.peer) : resolve(main)];
    return startListening(command, { port, env, cwd: scratch, log: join(scratch, 'server.log'), isServer: true });
  }

  async function withServer(row, nodeOptions, work) {
    const redis = await start('redis-server', ['redis-server', '--bind', '127.0.0.1', '--save', '', '--port']);
    let server;
    try {
      broker = row.broker ? await startBroker(scratch, allowedCores()) : undefined;
      server = await startServer(row, redis, nodeOptions);
      return await work(server, redis);
    } finally {
      await server?.stop();
      await broker?.stop();
      await redis.stop();
    }
  }

  const takeExportedRuns = async () => Number(await (await fetch(`http://${sink.address}`)).text());

  return {
    /** Memory after start-up, and what one session of 40 turns for each client of `long` leaves in the store. */
    footprint: (name) =>
      withServer(servers[name], [], async (server, redis) => {
        await sleep(settleMs);
        const idleMb = rssMb(server.pid);
        const { turns } = await load(servers[name], server, redis, ['--workload=long', '--warmup=0', '--seconds=0']);
        await server.stop();
        return { idleMb, storedBytes: (await storedBytes(`redis://${redis.address}`, dataFolder)) / turns };
      }),

    async speed(name, workload) {
      const row = servers[name];
      const profile = [
        '--cpu-prof',
        `--cpu-prof-dir=${profileFolder}`,
        `--cpu-prof-name=${name}-${workload}.cpuprofile`,
      ];
      await takeExportedRuns();
      const result = await withServer(row, profileFolder && !row.peer ? profile : [], (server, redis) =>
        load(row, server, redis, ['--workload', workload, '--warmup', warmup, '--seconds', seconds]),
      );
      const [exported, turns] = [await takeExportedRuns(), result.turns + result.warmup_turns];
      if (row.exportsSpans && exported < turns) throw new Error(`only ${exported} of ${turns} runs were exported`);
      return result;
    },

    stop: () => Promise.all([upstream.stop(), sink.stop()]),
  };
}
