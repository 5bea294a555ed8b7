// CPU per turn for each feature and size, through each interface: node bench/sizes.mjs [CASE...]. It needs dist/.
import { randomUUID } from 'node:crypto';
import a2a from './dialects/a2a.mjs';
import mcp from './dialects/mcp.mjs';
import openai from './dialects/openai.mjs';
import { cases } from './sizes/cases.mjs';
import { openStage } from './steady/stage.mjs';
import { markdown } from './table.mjs';
import { cpuMs } from './usage.mjs';

const native = (session_id, content, stream) => ({
  path: stream ? '/agent/stream' : '/agent/query',
  body: { session_id, content },
});
const interfaces = {
  REST: [native, false],
  SSE: [native, true],
  OpenAI: [openai, false],
  MCP: [mcp, false],
  A2A: [a2a, false],
};
const [warmupMs, measuredMs, callers] = [14_000, 2000, 8];

/** Each turn opens a session, so that a large one does not weigh on the next. */
async function drive(stage, [dialect, stream], { content }, milliseconds) {
  const [before, until] = [cpuMs(stage.gateway.pid), performance.now() + milliseconds];
  let turns = 0;
  const caller = async () => {
    for (; performance.now() < until; turns++) {
      const reply = await (await stage.call(dialect(randomUUID(), content, stream))).body.text();
      if (!reply.includes('proof:1:shipped')) throw new Error(`A wrong reply: ${reply.slice(0, 500)}`);
    }
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return (cpuMs(stage.gateway.pid) - before) / turns;
}

const chosen = process.argv.slice(2);
const rows = [];
for (const [name, one] of Object.entries(cases).filter(([name]) => chosen.length === 0 || chosen.includes(name))) {
  const nodeOptions = process.env.PROFILE
    ? ['--cpu-prof', `--cpu-prof-dir=${process.env.PROFILE}`, `--cpu-prof-name=${name}.cpuprofile`]
    : [];
  const stage = await openStage({ ...one, nodeOptions });
  await one.prepare?.(stage);
  const all = Object.values(interfaces);
  await Promise.all(all.map((way) => drive(stage, way, one, warmupMs)));
  const costs = [];
  for (const way of all) costs.push((await drive(stage, way, one, measuredMs)).toFixed(2));
  rows.push([one.title, ...costs]);
  console.error(rows.at(-1).join(' '));
  await stage.close();
}
console.log(markdown(['CPU ms', ...Object.keys(interfaces)], rows));
