import { execFileSync } from 'node:child_process';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { servers } from './servers.mjs';
import { workloads } from './workloads.mjs';

export const usage = `npm run bench -- [options]      (node bench/run.mjs [options] skips the build)
npm run bench -- knowledge --help

  --servers LIST    all (the default), or any of ${Object.keys(servers).join()}
  --workloads LIST  all, or any of ${Object.keys(workloads).join()}; by default tool,stream
  --warmup N        seconds of load before each workload (5); four times that before a server's first,
                    and six times either for a JVM
  --seconds N       seconds measured (10), in windows of two, of which the cheapest counts
  --rounds N        the servers take turns N times, and each one's lowest CPU counts (1);
                    a framework that needs twice another's CPU on every workload sits the later rounds out
  --cpu-prof DIR    write a profile of each gateway row there; this slows those rows
  --footprint       also measure idle memory and stored bytes
  --main FILE       another build of the gateway (dist/main.js)

It needs Linux, taskset and redis-server, and for its own row rabbitmq-server.
The peers need Node 24: run it on that, or set BENCH_NODE to its path.
The JVM peers need Maven and Java 21 or later (JAVA_HOME), and the Python peer Python 3.11 or later.`;

function names(option, list, known) {
  const chosen = list === 'all' ? Object.keys(known) : list.split(',').map((name) => name.trim());
  const unknown = chosen.find((name) => !Object.hasOwn(known, name));
  if (unknown === undefined) return chosen;
  throw new Error(`--${option} has no "${unknown}". Choose from ${Object.keys(known).join(', ')}.`);
}

function number(option, value, least) {
  if (Number(value) >= least) return Number(value);
  throw new Error(`--${option} must be a number, at least ${least}.`);
}

export function readOptions() {
  const text = (fallback) => ({ type: 'string', default: fallback });
  const { values } = parseArgs({
    options: {
      servers: text('all'),
      workloads: text('tool,stream'),
      warmup: text('5'),
      seconds: text('10'),
      rounds: text('1'),
      'cpu-prof': text(''),
      main: text(join(import.meta.dirname, '../dist/main.js')),
      footprint: { type: 'boolean' },
      help: { type: 'boolean' },
    },
  });
  const identify = 'JSON.stringify({ path: process.execPath, version: process.versions.node })';
  return {
    help: values.help,
    footprint: values.footprint,
    servers: names('servers', values.servers, servers),
    workloads: names('workloads', values.workloads, workloads),
    warmup: number('warmup', values.warmup, 0),
    seconds: number('seconds', values.seconds, 1),
    rounds: number('rounds', values.rounds, 1),
    profileFolder: values['cpu-prof'] && resolve(values['cpu-prof']),
    main: values.main,
    node: JSON.parse(execFileSync(process.env.BENCH_NODE || process.execPath, ['--print', identify])),
  };
}
