// Chat's latency with and without a scanned PDF being read. The gateway and its readers share one core.
//   node bench/knowledge-scan.mjs [--pages 200] [--seconds 20] [--clients 4] [--main dist/main.js]
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import sharp from 'sharp';
import { freePort, spawnPinned, startListening } from './processes.mjs';
import { cpuMs } from './usage.mjs';

const goal = 2;
const here = (name) => join(import.meta.dirname, name);
const text = (fallback) => ({ type: 'string', default: fallback });
const { values: options } = parseArgs({
  options: { pages: text('200'), seconds: text('20'), clients: text('4'), main: text(here('../dist/main.js')) },
});

/** A4 pages at 150 dpi, each an image of its own that is covered with print. */
async function scannedPdf(pages) {
  const tile = await sharp(here('../test/media-processing/receipt.png')).resize(400, 100).toBuffer();
  const paper = sharp({ create: { width: 1240, height: 1754, channels: 3, background: '#fff' } });
  const jpeg = await paper
    .composite([{ input: tile, tile: true }])
    .jpeg({ quality: 50 })
    .toBuffer();
  const stream = (entries, data) => `<< ${entries} /Length ${data.length} >>\nstream\n${data}\nendstream`;
  const image =
    '/Subtype /Image /Width 1240 /Height 1754 /ColorSpace /DeviceRGB /BitsPerComponent 8 /Filter /DCTDecode';
  const numbers = Array.from({ length: pages }, (_, page) => 4 + 2 * page);
  const objects = [
    '<< /Type /Catalog /Pages 2 0 R >>',
    `<< /Type /Pages /Count ${pages} /Kids [${numbers.map((number) => `${number} 0 R`).join(' ')}] >>`,
    stream('', '595 0 0 842 0 0 cm /Scan Do'),
    ...numbers.flatMap((number) => [
      `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 3 0 R /Resources << /XObject << /Scan ${number + 1} 0 R >> >> >>`,
      stream(image, jpeg.toString('latin1')),
    ]),
  ];
  const body = objects.map((object, at) => `${at + 1} 0 obj\n${object}\nendobj\n`).join('');
  return Buffer.from(`%PDF-1.4\n${body}trailer\n<< /Root 1 0 R >>\n%%EOF\n`, 'latin1');
}

const scan = await scannedPdf(Number(options.pages));
const folder = mkdtempSync(join(tmpdir(), 'knowledge-scan-'));
const started = [];

async function start(name, commandFor, { env, isServer } = {}) {
  const port = await freePort();
  const settings = { port, log: join(folder, `${name}.log`), cwd: folder, isServer };
  started.push(
    await startListening(commandFor(port), { ...settings, env: { PATH: process.env.PATH, PORT: port, ...env } }),
  );
  return started.at(-1);
}

try {
  const upstream = await start('upstream', (port) => [process.execPath, here('upstream.mjs'), port]);
  const redis = await start('redis', (port) => ['redis-server', '--port', port, '--bind', '127.0.0.1', '--save', '']);
  const main = { base_url: `http://127.0.0.1:${upstream.port}/v1`, model: 'bench-model' };
  const config = { models: { main }, agents: { support: { instructions: 'Help.' } }, knowledge: { scans: {} } };
  writeFileSync(join(folder, 'gateway.yaml'), JSON.stringify(config));
  const env = { REDIS_URL: `redis://127.0.0.1:${redis.port}` };
  const gateway = await start('gateway', () => [process.execPath, resolve(options.main)], { env, isServer: true });

  async function call(path, request) {
    const reply = await (
      await fetch(`http://127.0.0.1:${gateway.port}/knowledge/scans/documents${path}`, request)
    ).json();
    if (reply.error || reply.data.status === 'failed') throw new Error(reply.data?.error_message ?? reply.message);
    return reply.data;
  }

  async function chat(warmup) {
    const flags = { port: gateway.port, pid: gateway.pid, 'redis-pid': redis.pid, workload: 'chat', warmup };
    const given = Object.entries({ ...flags, clients: options.clients, seconds: options.seconds });
    const command = [process.execPath, here('load.mjs'), ...given.map(([name, value]) => `--${name}=${value}`)];
    const load = spawnPinned(command, { stdio: ['ignore', 'pipe', 'inherit'] });
    const [{ turns_per_s, p50_ms, p99_ms, wrong }] = await Promise.all([json(load.stdout), once(load, 'exit')]);
    return { turns_per_s, p50_ms, p99_ms, wrong };
  }

  const alone = await chat(10);
  const body = new FormData();
  body.set('file', new Blob([scan]), 'scan.pdf');
  await call('?async=true', { method: 'POST', body });
  let before;
  while (!(before = await call('/scan.pdf')).pages_read && before.status !== 'ready') await sleep(200);
  const [reader] = readFileSync(`/proc/${gateway.pid}/task/${gateway.pid}/children`, 'utf8').split(' ');
  const readerBefore = cpuMs(reader);
  const beside = await chat(0);
  const readerMs = cpuMs(reader) - readerBefore;
  if (!readerMs) throw new Error('The reader did no work during the measuring.');
  const after = await call('/scan.pdf');
  if (after.status === 'ready') throw new Error('The scan was read before the measuring ended. Give it more --pages.');

  const ratio = beside.p99_ms / alone.p99_ms;
  console.table({ 'chat alone': alone, 'beside the scan': beside });
  console.log(
    `${(scan.length / 2 ** 20).toFixed(0)} MB; pages read meanwhile: ${after.pages_read - before.pages_read} of ${after.pages}`,
  );
  console.log(`The reader's share of the core: ${Math.round(readerMs / options.seconds / 10)}%`);
  console.log(`p99 beside ÷ alone: ${ratio.toFixed(2)} (goal: at most ${goal})`);
  process.exitCode = ratio <= goal && !alone.wrong && !beside.wrong ? 0 : 1;
} finally {
  for (const { stop } of started.reverse()) await stop();
  rmSync(folder, { recursive: true });
}
