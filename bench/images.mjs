// Times the preparation of a 4K screenshot beside sharp alone: node bench/images.mjs [dist folder]
import { cpus } from 'node:os';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import sharp from 'sharp';

const rounds = 21;
const goal = 2;

const lines = Array.from({ length: 70 * 4 }, (_, at) => {
  const [x, y] = [420 + (at % 4) * 850, 120 + Math.floor(at / 4) * 29];
  return `<text x="${x}" y="${y}" font-size="24" font-family="sans-serif">Order ${48213 + at * 37} was refunded in full to card ${1000 + at}: ${at * 13}.50 USD</text>`;
});
const page = `<svg xmlns="http://www.w3.org/2000/svg" width="3840" height="2160">
  <rect width="3840" height="2160" fill="#fafafa"/><rect width="380" height="2160" fill="#24324a"/>${lines.join('')}</svg>`;
// With an alpha channel, as operating systems save screenshots.
const screenshot = await sharp(Buffer.from(page)).png().toBuffer();

const entry = resolve(process.argv[2] ?? 'dist', 'media/processing/index.js');
const { inspect, prepareImage } = await import(pathToFileURL(entry).href);

const contenders = {
  'sharp alone': () =>
    sharp(screenshot)
      .resize(2048, 2048, { fit: 'inside' })
      .jpeg({ quality: 85, chromaSubsampling: '4:4:4' })
      .toBuffer(),
  'inspect and prepare': async () => prepareImage(await inspect(screenshot, { kind: 'image' })),
};

const samples = Object.fromEntries(Object.keys(contenders).map((name) => [name, { time: [], cpu: [] }]));
// They take turns, so that a busy machine slows both. Round zero warms up.
for (let round = 0; round <= rounds; round++) {
  for (const [name, run] of Object.entries(contenders)) {
    const [started, before] = [performance.now(), process.cpuUsage()];
    await run();
    const { user, system } = process.cpuUsage(before);
    if (round === 0) continue;
    samples[name].time.push(performance.now() - started);
    samples[name].cpu.push((user + system) / 1000);
  }
}

const median = (values) => values.toSorted((one, other) => one - other)[values.length >> 1];
console.log(`3840 x 2160 PNG, median of ${rounds}; Node ${process.version}, ${cpus().length} x ${cpus()[0].model}`);
for (const [name, { time, cpu }] of Object.entries(samples)) {
  console.log(`${name.padEnd(20)} ${median(time).toFixed(0)} ms, ${median(cpu).toFixed(0)} ms of CPU`);
}
const [alone, ours] = Object.values(samples).map(({ time }) => median(time));
console.log(`${(ours / alone).toFixed(2)} times as long; the goal is under ${goal}`);
process.exitCode = ours / alone < goal ? 0 : 1;
