// Each row is one server process, with a Redis and a data folder of its own.
import { mkdtempSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { allowedCores, freePort, spawnPinned, startListening } from './processes.mjs';
import { startBroker } from './rabbitmq.mjs';
import { servers } from './servers.mjs';
import { storedBytes } from './stored-bytes.mjs';
import { rssMb } from './usage.mjs';
import { apiKey } from './workloads.mjs';

const here = (name) => join(import.meta.dirname, name);
const windowSeconds = 2;
const settleMs = 3000;
const exportDelayMs = 500;

/** Starts what all servers share. `node` runs every process; `scratch` is a folder for logs and data. */
export async function startRig({ node, main, scratch, seconds, profileFolder }) {
  async function start(name, command) {
    const port = await freePort();
    const log = join(scratch, `${name}-${port}.log`);
    const started = await startListening([...command, port], { port, log, cwd: scratch }).catch((cause) => {
      throw new Error(`${name} ${cause.message}`, { cause });
    });
    return { ...started, address: `127.0.0.1:${port}` };
  }
  const upstream = await start('upstream', [node, here('upstream.mjs')]);
  const sink = await start('sink', [node, here('otlp-sink.mjs')]);
  const upstreamUrl = `http://${upstream.address}/v1`;
  const takeExportedRuns = async () => Number(await (await fetch(`http://${sink.address}`)).text());

  async function open(name, nodeOptions) {
    const row = servers[name];
    const redis = await start('redis-server', ['redis-server', '--bind', '127.0.0.1', '--save', '', '--port']);
    const broker = row.broker ? await startBroker(scratch, allowedCores()) : undefined;
    const [dataFolder, port] = [mkdtempSync(join(scratch, 'data-')), await freePort()];
    // Nothing is inherited, so that no setting, .env file or tracing key of the machine takes part.
    const env = {
      PATH: process.env.PATH,
      NODE_ENV: 'production',
      DO_NOT_TRACK: '1',
      PORT: port,
      UPSTREAM_URL: upstreamUrl,
      REDIS_URL: `redis://${redis.address}`,
      DATA_DIR: dataFolder,
      GATEWAY_API_KEY: row.broker ? undefined : apiKey,
      GATEWAY_CONFIG: broker?.config ?? here('gateway.yaml'),
      OTEL_EXPORTER_OTLP_ENDPOINT: row.exportsSpans ? `http://${sink.address}` : undefined,
      OTEL_BSP_SCHEDULE_DELAY: exportDelayMs,
      ...row.environment,
    };
    const command = row.command?.(port) ?? [node, ...nodeOptions, row.peer ? here(row.peer) : resolve(main)];
    const log = join(scratch, `${name}.log`);
    const server = await startListening(command, { port, env, cwd: scratch, log, isServer: true });
    // The first scrape starts the collection of the process's own figures.
    const headers = { authorization: `Bearer ${apiKey}` };
    if (!row.peer) await (await fetch(`http://127.0.0.1:${port}/metrics`, { headers })).text();

    async function load(...options) {
      const target = ['--port', port, '--pid', server.pid, '--redis-pid', redis.pid, '--upstream', upstreamUrl];
      if (broker) target.push('--broker', broker.url);
      const child = spawnPinned([node, 'load.mjs', ...target, ...options, ...(row.load ?? [])], { cwd: here('.') });
      const [output, errors] = await Promise.all([text(child.stdout), text(child.stderr)]);
      if (!output) throw new Error(`the load stopped: ${/^\w*Error.*/m.exec(errors)?.[0] ?? errors}`);
      const result = JSON.parse(output);
      if (result.wrong) throw new Error(`${result.wrong} wrong replies, the first: ${result.first_wrong_reply}`);
      return result;
    }

    async function close() {
      for (const started of [server, broker, redis]) await started?.stop();
    }
    return { server, load, close, stored: () => storedBytes(`redis://${redis.address}`, dataFolder) };
  }

  return {
    /** Memory after start-up, and what one session of 40 turns for each client of `long` leaves in the store. */
    async footprint(name) {
      const { server, load, stored, close } = await open(name, []);
      try {
        await sleep(settleMs);
        const idleMb = rssMb(server.pid);
        const { turns } = await load('--workload=long', '--warmup=0', '--seconds=0');
        await server.stop();
        return { idleMb, storedBytes: (await stored()) / turns };
      } finally {
        await close();
      }
    },

    /** The server stays up through all workloads, and so stays warm. */
    async open(name) {
      const { peer, exportsSpans } = servers[name];
      const profile = ['--cpu-prof', `--cpu-prof-dir=${profileFolder}`, `--cpu-prof-name=${name}.cpuprofile`];
      const { load, close } = await open(name, profileFolder && !peer ? profile : []);
      async function speed(workload, warmup) {
        await takeExportedRuns();
        const result = await load(
          '--workload',
          workload,
          '--warmup',
          warmup,
          '--seconds',
          seconds,
          '--window',
          windowSeconds,
        );
        if (!exportsSpans) return result;
        await sleep(2 * exportDelayMs);
        const [exported, turns] = [await takeExportedRuns(), result.all_turns];
        if (exported < turns) throw new Error(`only ${exported} of ${turns} runs were exported`);
        return result;
      }
      return { speed, close };
    },

    stop: () => Promise.all([upstream.stop(), sink.stop()]),
  };
}
