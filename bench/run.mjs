// Measures the gateway beside its peers and prints a Markdown table; progress goes to standard error. See --help.
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { installPeers } from './install-peers.mjs';
import { startRig } from './measure.mjs';
import { readOptions, usage } from './options.mjs';
import { allowedCores } from './processes.mjs';
import { isOutrun, servers } from './servers.mjs';
import { table } from './table.mjs';
import { workloads as known } from './workloads.mjs';

function prepare({ servers: names, node }) {
  if (process.platform !== 'linux') throw new Error('The benchmark reads CPU time from /proc, so it needs Linux.');
  for (const name of names) servers[name].install?.();
  if (!names.some((name) => servers[name].peer && !servers[name].install)) return;
  if (parseInt(node.version) < 24) {
    throw new Error(
      `The peers need Node 24, and this is ${node.version}. Set BENCH_NODE to the path of a Node 24 binary, ` +
        'or measure the gateway alone with --servers gateway.',
    );
  }
  installPeers(node);
}

async function measureAll(rig, { servers: names, workloads, rounds, warmup, footprint }) {
  const results = Object.fromEntries(names.map((name) => [name, { workloads: {} }]));

  async function eachServer(step, measure) {
    for (const name of names.filter((name) => !results[name].failure)) {
      try {
        console.error(`${step}, ${name}: ${await measure(name, results[name])}`);
      } catch (error) {
        results[name].failure = `${step}: ${error.message}`;
        console.error(`${step}, ${name}: ${error.message}`);
      }
    }
  }

  if (footprint)
    await eachServer('footprint', async (name, own) => {
      Object.assign(own, await rig.footprint(name));
      return `${own.idleMb.toFixed(0)} MB idle, ${own.storedBytes.toFixed(0)} bytes stored per turn`;
    });
  // A server takes all workloads in a row: one that idles for minutes loses its compiled code.
  for (let round = 1; round <= rounds; round++) {
    await eachServer(`round ${round}`, async (name, own) => {
      if (round > 1 && isOutrun(name, results)) return 'too far behind for another round to matter';
      const { broker, skips, slowToWarm = 1 } = servers[name];
      const chosen = workloads.filter((workload) => !(broker && known[workload].stream) && workload !== skips);
      const { speed, close } = await rig.open(name);
      try {
        for (const [index, workload] of chosen.entries()) {
          const result = await speed(workload, warmup * slowToWarm * (index === 0 ? 4 : 1));
          const best = own.workloads[workload]?.cpu_ms_per_turn ?? Infinity;
          if (result.cpu_ms_per_turn < best) own.workloads[workload] = result;
        }
      } finally {
        await close();
      }
      return chosen.map((workload) => `${workload} ${own.workloads[workload].cpu_ms_per_turn} ms`).join(', ');
    });
  }
  return results;
}

async function main() {
  const options = readOptions();
  if (options.help) return console.log(usage);
  prepare(options);
  const { node, workloads, warmup, seconds, rounds, profileFolder } = options;
  const secondsOf = ({ slowToWarm = 1 }) =>
    warmup * slowToWarm * (workloads.length + 3) + workloads.length * (seconds + 5);
  const expectedSeconds = rounds * options.servers.reduce((sum, name) => sum + secondsOf(servers[name]), 0);
  console.error(`This takes about ${Math.ceil(expectedSeconds / 60)} min.`);

  const scratch = mkdtempSync(join(tmpdir(), 'agent-gateway-bench-'));
  process.on('exit', () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));
  const rig = await startRig({ ...options, node: node.path, scratch });
  const results = await measureAll(rig, options);
  await rig.stop();

  console.log(`\n${table(results, workloads)}\n`);
  console.log(
    `Figures are per turn. Node ${node.version}; ${allowedCores().length} cores of ${cpus()[0].model}, the server on one; ` +
      `${warmup} s of warm-up, ${seconds} s measured, best of ${rounds}.`,
  );
  if (profileFolder) console.log(`The gateway ran under the profiler, which wrote to ${profileFolder}.`);
  for (const [name, { failure }] of Object.entries(results)) {
    if (!failure) continue;
    console.log(`\n${servers[name].title} failed in ${failure}`);
    process.exitCode = 1;
  }
}

const measure = process.argv[2] === 'knowledge' ? () => import('./knowledge.mjs') : main;
await measure().catch((error) => {
  console.error(error.message);
  process.exit(1);
});
