// How the gateway holds up under load: node bench/steady.mjs CHECK... [--minutes N]. It needs dist/, Linux and redis-server.
import { parseArgs } from 'node:util';
import { crowdedRedis } from './steady/crowded-redis.mjs';
import { overload } from './steady/overload.mjs';
import { soak } from './steady/soak.mjs';
import { openStreams, slowReaders } from './steady/streams.mjs';
import { markdown } from './table.mjs';

const checks = { streams: openStreams, 'slow-readers': slowReaders, overload, 'crowded-redis': crowdedRedis, soak };
const options = { minutes: { type: 'string', default: '20' } };
const { positionals, values } = parseArgs({ allowPositionals: true, options });
if (positionals.length === 0 || positionals.some((name) => !Object.hasOwn(checks, name))) {
  console.error(`Name one or more of: ${Object.keys(checks).join(', ')}`);
  process.exit(2);
}
for (const name of positionals) {
  const rows = await checks[name]({ minutes: Number(values.minutes) });
  console.log(
    `\n${name}\n\n${markdown(
      Object.keys(rows[0]),
      rows.map((row) => Object.values(row).map(String)),
    )}`,
  );
}
process.exit();
