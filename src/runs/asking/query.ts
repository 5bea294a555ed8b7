import { randomUUID } from 'node:crypto';
import { mayUse, type Viewer } from '../../access/principal.js';
import type { Agents, RunnableAgent } from '../../core/agent.js';
import { GatewayError } from '../../core/errors.js';
import { canonicalJson } from '../../core/json.js';
import type { Message } from '../../core/messages.js';
import type { OutputSchema } from '../../core/turn.js';
import type { AttachmentSource, Source } from '../../media/sources.js';
import { schemaProblem } from '../../output/output-format.js';
import type { Attendance } from './attendance.js';
import { timeNote } from './clock.js';
import type { EarlierMessage, Guidance } from '../journal/guidance.js';
import { digest, newRunId, sessionKey } from '../ids.js';
import type { QuestionEntry } from '../journal/entries.js';
import { contentRule, idRule, metadataRule, type Rule, schemaRule, timeZoneRule } from './query-rules.js';
import type { Request } from '../session/admission.js';

/** A message for an agent, whichever protocol brought it. */
export interface Query extends Pick<Viewer, 'tenant' | 'userId' | 'agents'> {
  readonly sessionId?: string;
  readonly agent?: string;
  /** Required unless there are attachments. */
  readonly content?: string;
  readonly attachments?: readonly AttachmentSource[];
  readonly timeZone?: string;
  readonly metadata?: Readonly<Record<string, unknown>>;
  readonly outputSchema?: OutputSchema;
  readonly supersede?: boolean;
  readonly idempotencyKey?: string;
  readonly background?: boolean;
  /** Its caller bounds how many it runs at once, so this background run starts without waiting for a worker. */
  readonly ownWorker?: boolean;
  /** The id of the waiting run that this answers. The message is refused where it would start another turn. */
  readonly continues?: string;
  readonly guidance?: Guidance;
  /** The conversation so far, from a caller that keeps it and names no session. */
  readonly history?: readonly EarlierMessage[];
  /** Its client says that it has sent this before and got no answer, whatever the gateway thinks it delivered. */
  readonly repeated?: boolean;
  /** Makes the run a rehearsal. A re-run also gives the parts of the question that it repeats. */
  readonly rehearsed?: Pick<QuestionEntry, 'rehearsal'> & Partial<Pick<QuestionEntry, 'message'>>;
}

/** The agents that a viewer may ask, its default first. */
export function askableBy({ agents }: Pick<Viewer, 'agents'>, all: readonly RunnableAgent[]): RunnableAgent[] {
  const allowed = agents?.flatMap((name) => all.filter((agent) => agent.name === name)) ?? all;
  return allowed.filter(({ internal }) => !internal);
}

export function agentFor(query: Pick<Query, 'agent' | 'agents'>, agents: Agents): RunnableAgent {
  const name = query.agent ?? query.agents?.[0];
  const agent = agents.find(name);
  // The same answer whether or not such an agent exists.
  if (!mayUse(query, name ?? '')) {
    throw new GatewayError('forbidden', 'These credentials may not ask that agent. GET /agents lists those they may.');
  }
  if (agent && !agent.internal) return agent;
  throw new GatewayError('agent_not_found', `There is no agent named ${name ?? ''}. GET /agents lists them.`);
}

const rules: readonly [keyof Query, string, Rule][] = [
  ['tenant', 'tenant', idRule],
  ['userId', 'user_id', idRule],
  ['sessionId', 'session_id', idRule],
  ['idempotencyKey', 'The idempotency key', idRule],
  ['timeZone', 'time_zone', timeZoneRule],
  ['metadata', 'metadata', metadataRule],
  ['outputSchema', 'output_schema', (schema) => schemaRule(schema) ?? schemaProblem(schema as OutputSchema)],
];

/** Here and not only at the HTTP routes, since every protocol and the library come this way. */
function checkValues(query: Query): void {
  const refuse = (name: string, problem?: string): void => {
    if (problem) throw new GatewayError('invalid_request', `${name} ${problem}.`);
  };
  const { content = '', attachments } = query;
  const hasMedia = typeof content === 'string' && attachments?.some(({ earlier }) => earlier === undefined);
  if (query.content === undefined && !hasMedia) refuse('content', 'is required, unless there are attachments');
  if (!hasMedia) refuse('content', contentRule(content));
  for (const [field, name, rule] of rules) if (query[field] !== undefined) refuse(name, rule(query[field]));
}

/** Refuses a query that no agent could answer, before anything is stored. */
export function requestOf(
  query: Query,
  agents: Agents,
  { trace, over }: Attendance,
  sources?: readonly Source[],
): Request {
  const {
    tenant,
    userId,
    content = '',
    timeZone,
    metadata,
    outputSchema,
    supersede,
    idempotencyKey,
    background,
  } = query;
  const { guidance, history, repeated } = query;
  checkValues(query);
  const agent = agentFor(query, agents);
  const keyHash = idempotencyKey === undefined ? undefined : digest([tenant, userId, idempotencyKey], 32);
  const asked = [agent.name, content, timeZone, canonical(metadata), canonical(outputSchema)];
  if (guidance ?? history) asked.push(canonical(guidance), JSON.stringify(history));
  if (sources) asked.push(JSON.stringify(sources.map((source) => ({ ...source, data: undefined }))));
  // Without a session id, retries must still meet in one session: by their key, or else by what they say. The second
  // makes one run of equal requests that overlap, which is a price worth paying only where a write is at stake.
  const byWords = history && !query.sessionId && !keyHash && mayWrite(agent, agents);
  const meeting = byWords ? digest([tenant, userId, ...asked], 32) : keyHash;
  const sessionId = query.sessionId ?? (meeting ? digest(['session', meeting], 32) : randomUUID());
  const caller = { tenant, userId, sessionId, timeZone, metadata };
  for (const one of involved(agent, agents)) {
    one.checkCaller?.(caller);
    for (const tool of one.tools) tool.checkCaller(caller);
  }

  const at = Date.now();
  const id = newRunId(sessionKey(tenant, sessionId));
  const fingerprint = digest([sessionId, ...asked], 20);
  const blocks = [
    { type: 'text', text: content },
    { type: 'context', text: timeNote(at, timeZone) },
  ] as const;
  const message: Message = { role: 'user', sender: 'user', receiver: agent.name, blocks };
  return {
    tenant,
    sessionId,
    userId,
    agents: query.agents,
    ownWorker: query.ownWorker,
    continues: query.continues,
    key: keyHash === undefined ? undefined : { hash: keyHash },
    repeated,
    question: { kind: 'question', runId: id, at, message, outputSchema, guidance, history, ...query.rehearsed },
    run: {
      id,
      agent: agent.name,
      status: 'queued',
      fingerprint,
      trace,
      timeZone,
      metadata,
      background,
      supersede: supersede === true || undefined,
      // A background run's caller that does not wait is answered by the admission itself.
      replied: background && over,
      createdAt: at,
    },
  };
}

/** The agent, and all that it may ask in turn. */
export function involved(agent: RunnableAgent, agents: Agents): Iterable<RunnableAgent> {
  const found = new Set([agent]);
  for (const { delegates, custom } of found) {
    for (const name of custom?.asks ?? delegates) found.add(agents.find(name) ?? agent);
  }
  return found;
}

/** An agent with its own `reply()` can do anything. */
function mayWrite(agent: RunnableAgent, agents: Agents): boolean {
  for (const { custom, tools } of involved(agent, agents)) {
    if (custom ?? tools.some(({ effect }) => effect !== 'read')) return true;
  }
  return false;
}

function canonical(data: object | undefined): string | undefined {
  return data && Object.keys(data).length > 0 ? canonicalJson(data) : undefined;
}
