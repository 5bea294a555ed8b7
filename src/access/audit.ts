import { parseJson, stringifyJson } from '../core/json.js';
import { randomHex } from '../core/random.js';
import type { Mask } from '../observability/masking.js';
import { type Commit, type IndexEntry, type IndexQuery, sessionKeyLength, type Store } from '../store/store.js';
import { type Actor, mayUse, type Viewer } from './principal.js';

/** What happened, as its recorder tells it. */
export interface AuditFact {
  readonly type: string;
  readonly tenant: string;
  readonly actor?: Actor;
  /** Whose session it is. */
  readonly user_id?: string;
  readonly agent?: string;
  readonly session_id?: string;
  readonly run_id?: string;
  readonly trace_id?: string;
  readonly tool?: string;
  /** The same in all events of one tool call. */
  readonly call_id?: string;
  readonly approval_id?: string;
  readonly status?: string;
  readonly reason?: string;
  /** They are masked, and then cut. */
  readonly arguments?: object;
}

export interface AuditEvent extends Omit<AuditFact, 'actor'> {
  readonly id: string;
  readonly at: string;
  readonly credential?: string;
  readonly actor_id?: string;
  /** In place of `arguments` that were too long: the start of their JSON. */
  readonly arguments_cut?: string;
}

const filters = ['type', 'user_id', 'agent', 'session_id', 'run_id', 'trace_id', 'tool', 'status'] as const;

export interface AuditFilter extends Pick<Partial<AuditFact>, (typeof filters)[number]> {
  /** Epoch milliseconds. `since` is included, and `until` is not. */
  readonly since?: number;
  readonly until?: number;
}

const maxArgumentsLength = 4096;
/** A store reads its clock a little later than the query was made. */
const clockSlackMs = 10_000;

const indexOf = (tenant: string): string => `audit:${tenant}`;

/** An event is one member of its tenant's index, so it is stored by the commit it tells of, and outlives the session. */
export class AuditTrail {
  /** Keeps the events of one millisecond in order. */
  private sequence = 0;

  constructor(
    private readonly store: Pick<Store, 'commit'>,
    private readonly ttlMs: number,
    private readonly mask: Mask,
  ) {}

  /** Records an action that has no commit of its own, such as a reload of the configuration. */
  async record(fact: AuditFact): Promise<void> {
    const key = randomHex(sessionKeyLength);
    const commit = { key, expected: '', version: '', erase: { indexes: [] }, ttlMs: this.ttlMs };
    await this.store.commit({ ...commit, index: [this.entry(key, fact)] }, {});
  }

  /** For the commit of the session with this key. */
  entry(key: string, { actor, reason, arguments: args, ...fact }: AuditFact): NonNullable<Commit['index']>[number] {
    const id = key + (this.sequence++ % 2 ** 32).toString(16).padStart(8, '0') + randomHex(8);
    const masked = this.mask(args);
    const json = masked ? stringifyJson(masked) : '';
    const cut = json.length > maxArgumentsLength;
    const event = {
      ...fact,
      credential: actor?.credential,
      actor_id: actor?.userId,
      reason: this.mask(reason),
      arguments: cut ? undefined : masked,
      arguments_cut: cut ? json.slice(0, maxArgumentsLength).toWellFormed() : undefined,
    };
    return {
      index: indexOf(fact.tenant),
      member: `${id}|${stringifyJson(event)}`,
      score: Date.now(),
      keepMs: this.ttlMs,
    };
  }

  /** Narrows the search. Arguments can hold the same texts, so `read` has the last word. */
  query({ tenant }: Viewer, { since = 0, until, ...filter }: AuditFilter): Omit<IndexQuery, 'limit'> {
    return {
      indexes: [indexOf(tenant)],
      keepMs: Math.min(this.ttlMs, Date.now() - since + clockSlackMs),
      containing: filters.flatMap((name) => (filter[name] ? [`"${name}":${JSON.stringify(filter[name])}`] : [])),
      after: until === undefined ? undefined : { score: until, member: '' },
    };
  }

  /** The entry's event, if it matches and the viewer may see it. */
  read(viewer: Viewer, filter: AuditFilter, { member, score }: IndexEntry): AuditEvent[] {
    const bar = member.indexOf('|');
    const event = parseJson(member.slice(bar + 1)) as Omit<AuditEvent, 'id' | 'at'>;
    const matches =
      score >= (filter.since ?? 0) && filters.every((name) => !filter[name] || filter[name] === event[name]);
    if (!matches || !mayUse(viewer, event.agent ?? '')) return [];
    // Again, so that a field added to the settings is hidden in older events too.
    return [{ id: member.slice(0, bar), at: new Date(score).toISOString(), ...this.mask(event) }];
  }
}
