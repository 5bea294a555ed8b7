import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { runChaos } from './chaos.js';
import type { Tally } from './tally.js';
import { measureTimings } from './timings.js';

const examplesShown = 5;
/** For the last turns and the checks, which take long only when the gateway has stopped answering. */
const closingMinutes = 10;

function report({ counts, violations }: Tally) {
  for (const name of Object.keys(counts).sort()) console.log(`${String(counts[name]).padStart(8)}  ${name}`);
  console.log(`\n${violations.length} violations`);
  for (const kind of new Set(violations.map(({ kind }) => kind))) {
    const found = violations.filter((violation) => violation.kind === kind);
    console.log(`${String(found.length).padStart(8)}  ${kind}`);
    for (const { detail } of found.slice(0, examplesShown)) console.log(`            ${detail}`);
  }
}

async function main() {
  const { values } = parseArgs({
    options: {
      seed: { type: 'string', default: '1' },
      turns: { type: 'string', default: '5000' },
      faults: { type: 'string', default: '100' },
      minutes: { type: 'string', default: '10' },
      without: { type: 'string' },
      log: { type: 'string' },
      timings: { type: 'boolean' },
    },
  });
  if (values.timings) {
    const rows = await measureTimings();
    console.table(rows);
    return rows.every(({ worstMs, goalMs = Infinity }) => worstMs <= goalMs);
  }

  const [seed, turns, faults, minutes] = (['seed', 'turns', 'faults', 'minutes'] as const).map((name) => {
    if (!/^\d+$/.test(values[name])) throw new Error(`--${name} takes a whole number, not "${values[name]}".`);
    return Number(values[name]);
  }) as [number, number, number, number];
  const giveUp = () => {
    console.error(`The checks had not ended ${closingMinutes} minutes after the time limit.`);
    process.exit(1);
  };
  setTimeout(giveUp, (minutes + closingMinutes) * 60_000);
  const onProgress = (sent: number, struck: number) => {
    if (struck % 10 === 0) console.error(`${Math.round(process.uptime())} s: ${sent} turns, ${struck} faults`);
  };
  const tally = await runChaos({ ...values, seed, turns, faults, minutes, onProgress });
  console.log(
    `\nSeed ${seed}, ${Math.round(process.uptime())} s${values.without ? `, without ${values.without}` : ''}`,
  );
  report(tally);
  return tally.violations.length === 0;
}

// However this process exits, the modules that start processes kill them, and then their files go.
const scratch = (process.env.TMPDIR = mkdtempSync(join(tmpdir(), 'gateway-chaos-')));
process.once('exit', () => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(2));

try {
  process.exit((await main()) ? 0 : 1);
} catch (error) {
  console.error(error);
  process.exit(2);
}
