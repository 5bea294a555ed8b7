// How fast the lists and the overview answer when many runs are stored, and what keeping totals costs a turn.
// Usage, after `npm run build`: node bench/stored-runs.mjs [--runs 100000] [--store embedded|redis]
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { parseArgs } from 'node:util';
import { Redis } from 'ioredis';
import { loadSettings } from '../dist/config/settings.js';
import { Span } from '../dist/core/tracing.js';
import { LogBook } from '../dist/insights/log-book.js';
import { Tally } from '../dist/insights/tally.js';
import { Totals } from '../dist/insights/totals.js';
import { combineTracers, Metrics } from '../dist/observability/index.js';
import { startServer } from '../dist/server.js';

const { values } = parseArgs({ options: { runs: { type: 'string', default: '100000' }, store: { type: 'string' } } });
const runCount = Number(values.runs);
const usage = { inputTokens: 240, outputTokens: 80 };
const ignore = () => undefined;
const logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };
const agents = Array.from({ length: 20 }, (_, number) => `agent${number}`);
const model = {
  name: 'main',
  contextWindow: 128_000,
  generate: async () => ({ blocks: [{ type: 'text', text: 'It has shipped.' }], finish: 'stop', usage, model: 'main' }),
};

/** The spans and the log line of a turn with two model calls and a tool. */
function traceTurn(tracer, log, agent, runId) {
  const run = new Span(tracer, { tenant: 'default', sessionId: 's', runId, agent }, { kind: 'agent' }, { traceId: '' });
  for (const kind of ['model', 'tool', 'model']) {
    const span = run.child({ kind, model: 'main', tool: 'get_order' });
    if (kind === 'model') span.child({ kind: 'format' }).end({});
    span.end({ usage, firstTokenMs: 200 });
  }
  run.end({ status: 'completed', usage });
  log.info({ status: 'completed' }, 'run finished');
}

function cpuPerTurn(tracers, log) {
  const tracer = combineTracers(tracers, logger, (value) => value);
  const rounds = Array.from({ length: 5 }, () => {
    const before = process.cpuUsage();
    for (let turn = 0; turn < 100_000; turn++) traceTurn(tracer, log, agents[turn % agents.length], `run${turn}`);
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1000 / 100_000;
  });
  return rounds.sort((a, b) => a - b)[2];
}

async function startRedis(directory) {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await new Promise((resolve) => probe.close(resolve));
  const flags = ['--bind', '127.0.0.1', '--port', port, '--dir', directory, '--save', ''];
  const server = spawn('redis-server', flags, { stdio: 'ignore' });
  const client = new Redis(port, '127.0.0.1').on('error', ignore);
  await client.config('SET', 'slowlog-log-slower-than', 200, 'slowlog-max-len', 100_000);
  return { url: `redis://127.0.0.1:${port}`, client, stop: () => (client.disconnect(), server.kill()) };
}

/** Real runs, four to a session. The oldest is the only one of its agent. */
async function fill(gateway) {
  const oldest = await gateway.query({ agent: 'rare', sessionId: 'oldest', content: 'Where is my order?' });
  let next = 1;
  const ask = async () => {
    for (let number; (number = next++) < runCount;) {
      const sessionId = `session-${number % Math.ceil(runCount / 4)}`;
      await gateway.query({ agent: agents[number % agents.length], sessionId, content: `Where is order ${number}?` });
    }
  };
  await Promise.all(Array.from({ length: 32 }, ask));
  return oldest;
}

/** Gives every agent a turn in every bucket of every window. */
async function fillTotals(store) {
  const [tally, totals, { now }] = [new Tally(), new Totals(store, 'earlier'), Date];
  for (let minutes = 7 * 24 * 60; minutes > 0; minutes -= minutes > 60 ? 30 : 1) {
    for (const agent of agents) traceTurn(tally, logger, agent, 'run');
    Date.now = () => now() - minutes * 60_000;
    totals.add(tally.take());
    Date.now = now;
    await totals.save();
  }
}

async function measure(url, method, path, redis) {
  await redis?.client.slowlog('RESET');
  const delays = monitorEventLoopDelay({ resolution: 1 });
  const times = [];
  let data;
  delays.enable();
  for (let round = 0; round < 9; round++) {
    const start = performance.now();
    const response = await fetch(url + path.replace('{n}', round), { method });
    ({ data } = await response.json());
    times.push(performance.now() - start);
    if (!response.ok) throw new Error(`${path} answered ${response.status}`);
  }
  delays.disable();
  times.sort((a, b) => a - b);
  const scripts = (await redis?.client.slowlog('GET', -1))?.map(([, , microseconds]) => microseconds / 1000);
  return {
    items: data.items?.length,
    'median ms': Math.round(times[4]),
    'slowest ms': Math.round(times[8]),
    'longest stall ms': Math.round(delays.max / 1e6),
    ...(scripts && { 'longest script ms': scripts.reduce((a, b) => Math.max(a, b), 0.2) }),
  };
}

async function run(store) {
  const directory = mkdtempSync(join(tmpdir(), 'stored-runs-'));
  const redis = store === 'redis' ? await startRedis(directory) : undefined;
  const config = { agents: Object.fromEntries([...agents, 'rare'].map((name) => [name, { instructions: 'Help.' }])) };
  const env = { PORT: '0', DATA_DIR: directory, REDIS_URL: redis?.url };
  let server;
  try {
    server = await startServer(loadSettings({ config, env, requireModel: false }), { logger, models: [model] });
    await fillTotals(server.gateway.insights.sources.store);
    const oldest = await fill(server.gateway);
    const requests = {
      runs: '/runs',
      'runs by oldest trace id': `/runs?trace_id=${oldest.trace_id}`,
      'runs by absent trace id': `/runs?trace_id=${randomBytes(16).toString('hex')}`,
      'runs by session': '/runs?session_id=oldest',
      'runs by busy agent': '/runs?agent=agent7',
      'runs by rare agent': '/runs?agent=rare',
      'runs by status': '/runs?status=completed',
      'runs by absent status': '/runs?status=failed',
      sessions: '/sessions',
      logs: '/insights/logs',
      'logs by oldest trace id': `/insights/logs?trace_id=${oldest.trace_id}`,
      'overview of 1h': '/insights/overview',
      'overview of 7d': '/insights/overview?window=7d',
    };
    const table = {};
    for (const [name, path] of Object.entries(requests)) table[name] = await measure(server.url, 'GET', path, redis);
    table['delete a session'] = await measure(server.url, 'DELETE', '/sessions/session-{n}', redis);
    console.log(`${runCount} runs on the ${store} store`);
    console.table(table);
  } finally {
    await server?.close();
    redis?.stop();
    rmSync(directory, { recursive: true, force: true });
  }
}

const added =
  cpuPerTurn([new Metrics(), new Tally()], new LogBook('bench', (value) => value).around(logger)) -
  cpuPerTurn([], logger);
console.log(`Metrics, totals and the log book add ${added.toFixed(4)} ms of CPU to a turn`);
for (const store of values.store ? [values.store] : ['embedded', 'redis']) await run(store);
