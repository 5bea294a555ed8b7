// Many large uploads at once, beside a caller who sends text: the gateway's peak memory and event-loop delay.
//   node bench/media-uploads.mjs [--uploads 20] [--megabytes 10] [--rounds 3] [--main dist/main.js]
//     [--stores embedded,redis] [--kinds image,audio] [--ways multipart,base64]
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import sharp from 'sharp';
import { request } from 'undici';
import { freePort, startListening } from './processes.mjs';

const text = (fallback) => ({ type: 'string', default: fallback });
const { values: options } = parseArgs({
  options: {
    uploads: text('20'),
    megabytes: text('10'),
    rounds: text('3'),
    stores: text('embedded,redis'),
    kinds: text('image,audio'),
    ways: text('multipart,base64'),
    main: text(join(import.meta.dirname, '../dist/main.js')),
  },
});
const size = Math.round(options.megabytes * 1024 * 1024);

// Loaded into the gateway. The first request starts the measuring, and the second reads it.
const probe = `
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createHistogram, monitorEventLoopDelay } from 'node:perf_hooks';
const delay = monitorEventLoopDelay({ resolution: 5 });
// On a busy machine, most of the delay is waiting for a core. This clock leaves that out.
const clock = () => performance.now() - readFileSync('/proc/thread-self/schedstat', 'utf8').split(' ')[1] / 1e6;
const own = createHistogram();
let last = clock();
setInterval(() => own.record(Math.max(1, Math.round(-last + (last = clock())))), 5).unref();
createServer((_, response) => {
  if (delay.enable()) own.reset();
  response.end(JSON.stringify({ p99: delay.percentile(99) / 1e6, max: delay.max / 1e6, own: own.percentile(99) }));
}).listen(process.env.PROBE_PORT, '127.0.0.1').unref();`;

// Every file is different, so nothing is found in a cache. An image is decoded and scaled; audio goes on whole.
const makers = {
  image() {
    const side = Math.floor(Math.sqrt(size / 3));
    const noise = sharp(randomBytes(side * side * 3), { raw: { width: side, height: side, channels: 3 } });
    return noise.png({ compressionLevel: 0 }).toBuffer();
  },
  audio() {
    const bytes = randomBytes(size);
    bytes.write('RIFF....WAVEfmt ');
    bytes.writeUInt32LE(size - 8, 4);
    Buffer.from('1000000001000100803e0000007d00000200100064617461', 'hex').copy(bytes, 16);
    bytes.writeUInt32LE(size - 44, 40);
    return bytes;
  },
};

const json = { 'content-type': 'application/json' };
const encoders = {
  base64: (bytes) => ({ headers: json, body: Buffer.from(`{"attachments":[{"data":"${bytes.toString('base64')}"}]}`) }),
  multipart(bytes) {
    const edge = randomBytes(16).toString('hex');
    const head = `--${edge}\r\nContent-Disposition: form-data; name="file"; filename="upload"\r\n\r\n`;
    const body = Buffer.concat([Buffer.from(head), bytes, Buffer.from(`\r\n--${edge}--\r\n`)]);
    return { headers: { 'content-type': `multipart/form-data; boundary=${edge}` }, body };
  },
};

const answer = JSON.stringify({
  choices: [{ message: { role: 'assistant', content: 'Seen.' }, finish_reason: 'stop' }],
});
// It takes a second over media, so that the gateway holds all uploads at once.
const upstream = createServer((incoming, response) => {
  const waitMs = incoming.headers['content-length'] > 10_000 ? 1000 : 0;
  incoming.resume().on('end', () => setTimeout(() => response.writeHead(200, json).end(answer), waitMs));
});
await once(upstream.listen(0, '127.0.0.1'), 'listening');

async function startGateway(folder, redisPort) {
  const [port, probePort] = [await freePort(), await freePort()];
  const model = { base_url: `http://127.0.0.1:${upstream.address().port}`, model: 'any', accepts: ['image', 'audio'] };
  const config = { models: { model }, agents: { viewer: { instructions: 'Look.' } } };
  writeFileSync(join(folder, 'gateway.yaml'), JSON.stringify(config));
  writeFileSync(join(folder, 'probe.mjs'), probe);
  const store = redisPort ? { REDIS_URL: `redis://127.0.0.1:${redisPort}` } : {};
  const env = { PATH: process.env.PATH, PORT: port, PROBE_PORT: probePort, ...store };
  const command = [process.execPath, '--import', './probe.mjs', resolve(options.main)];
  const gateway = await startListening(command, { port, env, cwd: folder, log: join(folder, 'log'), isServer: true });
  async function ask(given) {
    const { statusCode, body } = await request(`http://127.0.0.1:${port}/agent/query`, { method: 'POST', ...given });
    await body.dump();
    return statusCode === 200;
  }
  return { ...gateway, ask, delay: async () => (await request(`http://127.0.0.1:${probePort}`)).body.json() };
}

async function measure({ pid, ask, delay }, kind, way) {
  const make = async () => encoders[way](await makers[kind]());
  const bodies = [];
  for (let count = 0; count < options.uploads * options.rounds; count++) bodies.push(await make());
  await ask(await make());
  await delay();
  const [started, uploads, turns] = [performance.now(), [], []];
  async function chat() {
    while (uploads.length < options.uploads * options.rounds) {
      const at = performance.now();
      turns.push({ ok: await ask({ headers: json, body: '{"content":"Hi."}' }), ms: performance.now() - at });
      await new Promise((done) => setTimeout(done, 20));
    }
  }
  const chatting = chat();
  while (bodies.length > 0) uploads.push(...(await Promise.all(bodies.splice(0, options.uploads).map(ask))));
  await chatting;
  const { p99, max, own } = await delay();
  return {
    'uploads ok': `${uploads.filter(Boolean).length}/${uploads.length}`,
    's/round': +((performance.now() - started) / 1000 / options.rounds).toFixed(1),
    'peak MB': Math.round(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024),
    'delay p99 ms': Math.round(p99),
    'p99 on own core': own,
    'delay max ms': Math.round(max),
    'text ok': `${turns.filter(({ ok }) => ok).length}/${turns.length}`,
    'text max ms': Math.round(Math.max(...turns.map(({ ms }) => ms))),
  };
}

async function row(store, kind, way) {
  const folder = mkdtempSync(join(tmpdir(), 'media-uploads-'));
  const port = await freePort();
  const command = ['redis-server', '--port', port, '--bind', '127.0.0.1', '--save', '', '--dir', folder];
  const redis = store === 'redis' ? await startListening(command, { port, log: join(folder, 'redis') }) : undefined;
  const gateway = await startGateway(folder, redis?.port);
  try {
    return await measure(gateway, kind, way);
  } finally {
    await gateway.stop();
    await redis?.stop();
    rmSync(folder, { recursive: true });
  }
}

const rows = {};
for (const store of options.stores.split(',')) {
  for (const kind of options.kinds.split(',')) {
    for (const way of options.ways.split(',')) rows[`${store} ${kind} ${way}`] = await row(store, kind, way);
  }
}
console.table(rows);
upstream.close().closeAllConnections();
