// A gateway on a core of its own, with the benchmark's upstream and a Redis.
import { randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { Pool } from 'undici';
import { parse } from 'yaml';
import { freePort, startListening } from '../processes.mjs';
import { apiKey } from '../workloads.mjs';

process.setMaxListeners(0);
const node = process.env.BENCH_NODE || process.execPath;
const here = (path) => join(import.meta.dirname, '..', path);

/** Node's options for a gateway whose `liveMb()` is read. */
export const collectable = ['--expose-gc', '--import', here('steady/collect-garbage.mjs')];

/** `model` and `change` alter the benchmark's gateway.yaml. */
export async function openStage({ store = 'redis', model, change, tool = 'order-tool.mjs', nodeOptions = [] } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'agent-gateway-bench-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  const start = async (name, command, options) => {
    const port = await freePort();
    return startListening(command(port), { port, log: join(folder, name), cwd: folder, ...options?.(port) });
  };
  const upstream = await start('upstream.log', (port) => [node, here('upstream.mjs'), port]);
  const redis = await start('redis.log', (port) => [
    'redis-server',
    '--bind',
    '127.0.0.1',
    '--save',
    '',
    '--port',
    port,
  ]);

  const config = parse(readFileSync(here('gateway.yaml'), 'utf8'));
  Object.assign(config.models.main, model);
  config.tools.query_order_by_id.module = here(tool);
  change?.(config);
  writeFileSync(join(folder, 'gateway.yaml'), JSON.stringify(config));
  const env = {
    PATH: process.env.PATH,
    GATEWAY_API_KEY: apiKey,
    UPSTREAM_URL: `http://127.0.0.1:${upstream.port}/v1`,
    REDIS_URL: store === 'redis' ? `redis://127.0.0.1:${redis.port}` : undefined,
  };
  const command = () => [node, ...nodeOptions, here('../dist/main.js')];
  const gateway = await start('gateway.log', command, (PORT) => ({ env: { ...env, PORT }, isServer: true }));
  const pool = new Pool(`http://127.0.0.1:${gateway.port}`, { connectTimeout: 60_000 });
  const client = new Redis(redis.port, '127.0.0.1');
  const headers = { 'content-type': 'application/json', authorization: `Bearer ${apiKey}` };

  const call = ({ path, body, headers: more }) =>
    pool.request({ method: 'POST', path, headers: { ...headers, ...more }, body: JSON.stringify(body) });
  const send = (path, content, session_id = randomUUID(), more) =>
    call({ path, body: { session_id, content }, headers: more });
  return {
    folder,
    gateway,
    redis: { pid: redis.pid, client },
    call,
    send,

    /** The heap after a collection, and with `buffers` what lies beside it. */
    async liveMb({ buffers = true } = {}) {
      process.kill(gateway.pid, 'SIGUSR2');
      await new Promise((resolve) => setTimeout(resolve, 500));
      const metrics = await (await pool.request({ method: 'GET', path: '/metrics', headers })).body.text();
      const bytes = (name) => Number(new RegExp(`^nodejs_${name}_bytes (\\d+)`, 'm').exec(metrics)[1]);
      return ((bytes('heap_size_used') + (buffers ? bytes('external_memory') : 0)) / 2 ** 20).toFixed(1);
    },

    /** Gives `answered` only for a reply with the upstream's proof, and otherwise the error's name. */
    async ask(content, { session, stream, key } = {}) {
      const keyed = key && { 'idempotency-key': key };
      const reply = await send(stream ? '/agent/stream' : '/agent/query', content, session, keyed);
      const text = await reply.body.text();
      return /proof:\d+:shipped/.test(text) ? 'answered' : (/"error":"(\w+)"/.exec(text)?.[1] ?? 'wrong');
    },

    async close() {
      client.disconnect();
      await pool.destroy();
      for (const started of [gateway, redis, upstream]) await started.stop();
    },
  };
}

export const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(values.length * share)];

/** Starts `perSecond` pieces of work a second, whether or not the earlier ones have ended. */
export async function atRate(perSecond, seconds, work) {
  const [begin, pending] = [performance.now(), new Set()];
  for (let started = 0; started < perSecond * seconds; await new Promise((resolve) => setTimeout(resolve, 5))) {
    const due = Math.min(perSecond * seconds, ((performance.now() - begin) * perSecond) / 1000);
    while (started < due) {
      const one = work(started++).finally(() => pending.delete(one));
      pending.add(one);
    }
  }
  await Promise.all(pending);
}
