import type { Viewer } from '../access/principal.js';
import type { AgentRegistry } from '../agents/registry.js';
import { suggest } from '../config/problems.js';
import type { RunnableAgent } from '../core/agent.js';
import { GatewayError } from '../core/errors.js';
import { canonicalJson } from '../core/json.js';
import { randomHex } from '../core/random.js';
import { digest } from '../runs/ids.js';
import { agentFor, involved } from '../runs/asking/query.js';
import { catalogOf } from '../runs/toolset/catalog.js';
import { timeOf } from '../runs/views/run.js';
import { readRows } from './case-file.js';
import { type Case, numbered, readCases, refuse } from './cases.js';
import { limits } from './limits.js';
import type { Update } from './records.js';
import { reportOf } from './report.js';
import type { Matcher } from './views.js';

export interface EvaluationRequest {
  /** The cases themselves, or a file of them. */
  readonly source: readonly unknown[] | Buffer | string;
  readonly agent?: string;
  readonly name?: string;
  readonly match?: Matcher;
  readonly judge?: string;
  readonly runWrites?: boolean;
  readonly concurrency?: number;
  readonly idempotencyKey?: string;
  /** The credentials belong to the viewer's user, so no case may name another. */
  readonly onlyOwnUser?: boolean;
}

/** Refuses what could not be evaluated, before anything is stored or any model is asked. */
export function plan(viewer: Viewer, request: EvaluationRequest, agents: AgentRegistry): Update {
  const { source, name, match = 'auto', judge, runWrites = false, idempotencyKey } = request;
  const { tenant, userId } = viewer;
  const agent = agentFor({ agent: request.agent, agents: viewer.agents }, agents);
  if (match === 'judge' && !judge) refuse('match', 'to judge answers, name a model in judge');
  const { models } = agents.supplies;
  if (judge && !models.get(judge)) refuse('judge', `there is no model "${judge}". ${suggest(judge, models.names)}`);
  const rows = typeof source === 'string' || Buffer.isBuffer(source) ? readRows(source) : numbered(source);
  const cases = readCases(rows).map((one) => ({ ...one, userId: one.userId ?? userId }));
  const check = toolCheck(agent, agents);
  for (const [index, one] of cases.entries()) {
    const where = rows[index]?.where ?? '';
    if (request.onlyOwnUser && one.userId !== userId)
      throw new GatewayError('forbidden', `${where}: these credentials belong to one user, and cannot name another.`);
    check(where, one);
  }

  const id = idempotencyKey === undefined ? randomHex(24) : digest([tenant, userId, idempotencyKey]);
  const asked = { name, agent: agent.name, match, judge, run_writes: runWrites };
  const progress = { total: cases.length, done: 0, created_at: timeOf(Date.now()), report: reportOf([], judge) };
  const record = {
    tenant,
    view: { id, status: 'running', ...asked, ...progress },
    concurrency: request.concurrency ?? limits.defaultConcurrency,
    fingerprint: digest([canonicalJson([asked, cases])]),
    nonce: randomHex(16),
    outcomes: '-'.repeat(cases.length),
    lease: { until: Date.now() },
    stalls: 0,
  } as const;
  return { record, cases };
}

/** Were a canned result's name misspelt, the real tool would run. Code can call tools that no agent lists. */
function toolCheck(agent: RunnableAgent, agents: AgentRegistry): (where: string, one: Case) => void {
  const all = [...involved(agent, agents)];
  const offered = all.flatMap((one) => [
    ...catalogOf(one, agents, { userId: 'any' }).byName.values(),
    ...(one.briefing ?? []),
  ]);
  const tools = [...new Set(offered.map(({ name }) => name))];
  const delegates = all.flatMap((one) => one.delegates);
  const complete = !all.some(({ custom }) => custom);
  return (where, { turns, script }) => {
    const canned = [...script, ...turns.flatMap((turn) => turn.script)].map(({ tool }) => tool);
    const expected = turns.flatMap(({ calls = [] }) => calls.map(({ name }) => name));
    const delegate = canned.find((name) => delegates.includes(name));
    if (delegate) refuse(where, `${delegate} is an agent, which always runs. Give results for its tools instead`);
    const unknown = [...canned, ...expected].find((name) => !tools.includes(name) && !delegates.includes(name));
    if (unknown !== undefined && complete)
      refuse(where, `${agent.name} has no tool "${unknown.slice(0, 100)}". ${suggest(unknown.slice(0, 100), tools)}`);
  };
}
