// What workflows and long sessions cost, beside their goals. Linux only.
//   node workflows.mjs [--main dist/main.js] [--rounds 3] [--only stage|fan-out|session] [--embedded] [--profile FOLDER]
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { request } from 'undici';
import { freePort, startListening } from './processes.mjs';
import { cpuMs } from './usage.mjs';

const here = (name) => join(import.meta.dirname, name);
const { values: args } = parseArgs({
  options: {
    main: { type: 'string', default: here('../dist/main.js') },
    rounds: { type: 'string', default: '3' },
    only: { type: 'string' },
    embedded: { type: 'boolean' },
    profile: { type: 'string' },
  },
});
const scratch = mkdtempSync(join(tmpdir(), 'agent-gateway-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));

async function start(name, command, options = () => ({})) {
  const port = await freePort();
  return startListening(command(port), { port, log: join(scratch, `${name}.log`), cwd: scratch, ...options(port) });
}

const upstream = await start('upstream', (port) => [process.execPath, here('upstream.mjs'), port]);
const redis = await start('redis', (port) => ['redis-server', '--bind', '127.0.0.1', '--save', '', '--port', port]);
const profiling = args.profile ? ['--cpu-prof', `--cpu-prof-dir=${resolve(args.profile)}`] : [];
const server = await start(
  'server',
  () => [process.execPath, ...profiling, resolve(args.main)],
  (port) => ({
    isServer: true,
    env: {
      PATH: process.env.PATH,
      NODE_ENV: 'production',
      DO_NOT_TRACK: '1',
      PORT: port,
      UPSTREAM_URL: `http://127.0.0.1:${upstream.port}/v1`,
      REDIS_URL: args.embedded ? undefined : `redis://127.0.0.1:${redis.port}`,
      GATEWAY_CONFIG: here('workflows.yaml'),
    },
  }),
);

const content = 'where is order 12345';
const times = (count, work) => Promise.all(Array.from({ length: count }, (_, index) => work(index)));

/** The upstream's proof word shows that the session's turns and the tool's result all reached the model. */
async function ask(body, proof = 'proof:1:shipped', stages = 0) {
  const options = {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ content, ...body }),
  };
  const text = await (await request(`http://127.0.0.1:${server.port}/agent/query`, options)).body.text();
  if (!text.includes(proof) || JSON.parse(text).data.steps.length !== stages)
    throw new Error(`A wrong reply: ${text.slice(0, 300)}`);
}

const fanOut = (width, first = content, rest = content) =>
  ask({ agent: 'fan_out', content: rest, metadata: { first, items: [...Array(width).keys()] } }, 'proof:1:', width + 1);

const writes = (width) => ask({ agent: 'writes', metadata: { items: [...Array(width).keys()] } }, 'shipped', width + 1);

/** The server's CPU for each of `count` things that `clients` callers ask for, `size` of them in a request. */
async function cpuOfEach(count, clients, work, size = 1) {
  const before = cpuMs(server.pid);
  const requests = count / size / clients;
  await times(clients, async (client) => {
    for (let done = 0; done < requests; done++) await work(client);
  });
  return (cpuMs(server.pid) - before) / count;
}

async function wallMs(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

const measurements = {
  async stage() {
    return {
      turn: await cpuOfEach(2000, 16, () => ask({})),
      stage: await cpuOfEach(2000, 16, () => ask({ agent: 'pipeline' }, undefined, 5), 5),
      of100: await cpuOfEach(2000, 1, () => fanOut(100), 100),
      of1000: await cpuOfEach(2000, 1, () => fanOut(1000), 1000),
      writes100: await cpuOfEach(2000, 1, () => writes(100), 100),
      writes1000: await cpuOfEach(2000, 1, () => writes(1000), 1000),
    };
  },
  // The slowest branch takes 2 s, and the others 1.6 s.
  async 'fan-out'() {
    const [slowest, others] = ['hello pace=50', 'hello pace=40'];
    return {
      branch: await wallMs(() => ask({ content: slowest }, 'proof:1:none')),
      whole: await wallMs(() => fanOut(100, slowest, others)),
      even: await wallMs(() => fanOut(100, slowest, slowest)),
    };
  },
  // Twenty turns to either side, since the kernel counts CPU in steps of 10 ms. Callers side by side share the server's
  // system calls, but less so late in a session, when the upstream is slow to read the history. So both are measured.
  async session() {
    const sessions = Array.from({ length: 24 }, () => ({ id: randomUUID(), turns: 0 }));
    const talk = (session) => ask({ session_id: session.id }, `proof:${++session.turns}:shipped`);
    const together = (turns) => cpuOfEach(turns * sessions.length, sessions.length, (client) => talk(sessions[client]));
    let next = 0;
    const alone = (turns) => cpuOfEach(turns * sessions.length, 1, () => talk(sessions[next++ % sessions.length]));
    await together(20);
    const [early, earlyAlone] = [await together(20), await alone(20)];
    await together(320);
    return { early, earlyAlone, late: await together(20), lateAlone: await alone(20) };
  },
};

const rows = [
  ['CPU of a stage in a pipeline ÷ a turn on its own', 'stage', 'turn', 1],
  ['CPU of a stage in a fan-out of 1,000 ÷ one of 100', 'of1000', 'of100', 2],
  ['The same, when each stage is a write', 'writes1000', 'writes100', 2],
  ['Time of a fan-out of 100 ÷ its slowest branch', 'whole', 'branch', 1.1],
  ['The same, when all branches are that slow', 'even', 'branch', 1.1],
  ["CPU of a session's 400th turn ÷ its 40th, 24 callers", 'late', 'early', 2],
  ['The same, one caller at a time', 'lateAlone', 'earlyAlone', 2],
];

try {
  // Until the code is compiled, whatever is measured first would seem the dearest.
  await cpuOfEach(8000, 16, () => ask({}));
  await cpuOfEach(4000, 16, () => ask({ agent: 'pipeline' }, undefined, 5), 5);
  const rounds = [];
  while (rounds.length < Number(args.rounds)) {
    const figures = {};
    for (const [name, measure] of Object.entries(measurements))
      if (name === (args.only ?? name)) Object.assign(figures, await measure());
    console.error(
      Object.entries(figures)
        .map(([key, ms]) => `${key} ${ms.toFixed(2)} ms`)
        .join(', '),
    );
    rounds.push(figures);
  }
  console.log('\n| Measure | ms | Ratio | Goal |\n| --- | --- | --- | --- |');
  for (const [title, own, base, goal] of rows.filter(([, key]) => key in rounds[0])) {
    const ratioOf = (figures) => figures[own] / figures[base];
    const median = rounds.toSorted((one, other) => ratioOf(one) - ratioOf(other))[rounds.length >> 1];
    const [ms, ratio] = [`${median[own].toFixed(2)} ÷ ${median[base].toFixed(2)}`, ratioOf(median)];
    console.log(`| ${title} | ${ms} | ${ratio.toFixed(2)} | at most ${goal}: ${ratio <= goal ? 'met' : 'missed'} |`);
  }
  const store = args.embedded ? 'the embedded store' : 'Redis';
  console.log(`\nNode ${process.version}, ${cpus()[0].model}, ${store}; the median ratio of ${args.rounds} rounds.`);
} finally {
  await server.stop();
  await Promise.all([upstream.stop(), redis.stop()]);
}
