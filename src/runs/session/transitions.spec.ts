import fc from 'fast-check';
import { GatewayError } from '../../core/errors.js';
import { resultMessage } from '../../core/messages.js';
import type { Entry } from '../journal/entries.js';
import { admit } from './admission.js';
import { type Change, type Moment, unchanged, vacant } from './change.js';
import { decide } from './decisions.js';
import { advance, type Ending, LeaseLost, release } from './holding.js';
import { dueAt, isFinished, openPauses, type Run, type SessionRecord } from './record.js';
import { cancel } from './turns.js';
import { erase, takeTurn, wake } from './upkeep.js';

const leaseMs = 1000;
const message = { role: 'user', sender: 'user', receiver: 'agent', blocks: [] } as const;
const call = { type: 'tool_call', id: 'c', name: 'refund', arguments: '{}' } as const;

/** A store without I/O, and any number of replicas that may each have lost their lease. */
class World {
  record: SessionRecord = vacant;
  log: Entry[] = [];
  documents = new Map<string, unknown>();
  now = 1;
  tokens: string[] = [];
  admitted: string[] = [];
  runsByKey = new Map<string, string>();
  verdicts = new Map<string, string>();
  private serial = 0;

  apply<Result extends Change>(transition: (record: SessionRecord, moment: Moment) => Result): Result | undefined {
    const token = `t${++this.serial}`;
    const document = (name: string) => this.documents.get(name);
    const before = JSON.stringify(this.record);
    try {
      const change = transition(this.record, { now: this.now, leaseMs, offer: { token, holder: 'h' }, document });
      expect(JSON.stringify(this.record)).toBe(before);
      this.commit(change, token);
      return change;
    } catch (error) {
      if (error instanceof GatewayError || error instanceof LeaseLost) return undefined;
      throw error;
    }
  }

  private commit(change: Change, token: string) {
    const { lease, runs } = this.record;
    const next = change.record;
    // A live lease is never taken away, and a write that lost its holder is never forgotten.
    if (next.lease?.token === token) expect(lease === undefined || lease.until <= this.now).toBe(true);
    const writing = runs[0]?.writing;
    const resolved = change.entries.some((entry) => entry.kind === 'result' && entry.step === writing?.step);
    if (writing && !resolved && next.lease?.token !== lease?.token) expect(next.doubts).toContain(writing.tool);

    if (change.erase) {
      [this.log, this.admitted] = [[], []];
      this.documents.clear();
      this.runsByKey.clear();
    }
    this.record = JSON.parse(JSON.stringify(next));
    this.log.push(...change.entries);
    for (const [name, value] of change.documents) {
      if (value === null) this.documents.delete(name);
      else this.documents.set(name, JSON.parse(JSON.stringify(value)));
    }
    if (next.lease?.token === token) this.tokens.push(token);
  }

  ask(words: string, key: string | undefined, background: boolean, supersede: boolean) {
    const id = `r${++this.serial}`;
    const trace = { traceId: id, sampled: true };
    const run: Run = {
      id,
      agent: 'agent',
      status: 'queued',
      fingerprint: words,
      trace,
      background,
      createdAt: this.now,
    };
    const question = { kind: 'question', runId: id, at: this.now, message } as const;
    const request = { tenant: 't', sessionId: 's', run, question, supersede, key: key ? { hash: key } : undefined };
    const admission = this.apply((record, moment) => admit(record, this.log, request, moment));
    if (!admission || admission.as === 'blocked') return;
    if (admission.runId === id) this.admitted.push(id);
    if (!key) return;
    expect(admission.runId).toBe(this.runsByKey.get(key) ?? admission.runId);
    this.runsByKey.set(key, admission.runId);
  }

  /** A holder, perhaps a former one, stores its next step. */
  work(age: number, step: 'read' | 'write' | 'approval' | 'ask' | Ending) {
    const token = this.tokens.at(-1 - age);
    if (!token) return;
    const holds = this.record.lease?.token === token;
    const entries = this.entriesFor(step);
    const progress = { token, entries, position: this.record.length, elapsedMs: 0 };
    const change = this.apply((record, moment) =>
      typeof step === 'string' ? advance(record, progress, moment) : release(record, progress, step, true, moment),
    );
    expect(change !== undefined).toBe(holds);
    if (!change || typeof step !== 'string') return;
    // The same commit again, as after a reply that was lost, stores nothing twice.
    expect(this.apply((record, moment) => advance(record, progress, moment))?.entries).toEqual([]);
  }

  private entriesFor(kind: string | Ending): Entry[] {
    const [head] = this.record.runs;
    const at = this.now;
    const result = (step: string) =>
      ({ kind: 'result', step, at, message: resultMessage(call, 'agent', 'ok', '') }) as const;
    if (head?.writing) return [result(head.writing.step)];
    const decided = head?.pauses?.find((pause) => pause.decision && !pause.done);
    if (decided) return [result(decided.step)];
    if (typeof kind !== 'string' || openPauses(head).length > 0) return [];
    const [iteration, usage] = [String(++this.serial), { inputTokens: 1, outputTokens: 1 }];
    const blocks = [call, call];
    const reply = {
      kind: 'reply',
      step: iteration,
      at,
      message: { ...message, blocks },
      finish: 'stop',
      usage,
    } as const;
    const start = { kind: 'start', step: `${iteration}.0`, at, tool: 'refund' } as const;
    if (kind === 'read') return [reply, { ...start, effect: 'read' }, result(start.step)];
    if (kind === 'write') return [reply, { ...start, effect: 'write', timeoutMs: 5000 }];
    const pause = { at, tool: 'refund', target: '', arguments: {}, expiresAt: at + 10_000 };
    return [
      reply,
      { ...pause, kind: kind as 'ask', step: start.step },
      { ...pause, kind: 'approval', step: `${iteration}.1` },
    ];
  }

  sweep() {
    if ((dueAt(this.record) ?? Infinity) <= this.now) this.apply(wake);
  }

  pick(index: number) {
    return this.admitted.at(-1 - (index % Math.max(this.admitted.length, 1))) ?? 'none';
  }

  check() {
    const { runs, lease, length } = this.record;
    const [head, ...rest] = runs;
    expect(length).toBe(this.log.length);
    expect(lease !== undefined).toBe(head?.status === 'running');
    expect(rest.every((run) => run.status === 'queued' && run.from === undefined)).toBe(true);
    expect(runs.length).toBeLessThanOrEqual(17);
    // Nothing is stranded: the sweeper will come to whatever is unfinished.
    expect(Number.isFinite(dueAt(this.record))).toBe(head !== undefined);

    const started = this.log.flatMap((entry) => (entry.kind === 'question' ? [entry.runId] : []));
    expect(started).toEqual(this.admitted.filter((id) => started.includes(id)));
    for (const id of this.admitted) {
      const run = runs.find((other) => other.id === id) ?? (this.documents.get(`run:${id}`) as Run);
      expect(isFinished(run)).toBe(!runs.includes(run));
      expect(this.documents.has(`question:${id}`)).toBe(runs.includes(run) && run.from === undefined);
      const range = run.from === undefined ? [] : this.log.slice(run.from, run.to);
      expect(range.filter((entry) => entry.kind === 'question')).toEqual(range.slice(0, 1));
      run.pauses?.forEach(({ decision }, index) => {
        expect(decision?.verdict).toBe(this.verdicts.get(`${id}-${index}`) ?? decision?.verdict);
        if (decision) this.verdicts.set(`${id}-${index}`, decision.verdict);
      });
    }
  }
}

type Action = (world: World) => unknown;
const action = <T>(weight: number, name: string, input: fc.Arbitrary<T>, act: (world: World, input: T) => unknown) => ({
  weight,
  arbitrary: input.map((value): Action =>
    Object.assign((world: World) => act(world, value), { [fc.toStringMethod]: () => `${name} ${fc.stringify(value)}` }),
  ),
});
const rarely = fc.nat(4).map((value) => value === 0);
const endings = fc.constantFrom<Ending>(
  { status: 'completed' },
  { status: 'failed', error: { name: 'upstream_unavailable', message: '' }, resumable: true },
  { status: 'waiting' },
  { status: 'queued', wakeAt: 0 },
);
const steps = fc.constantFrom('read', 'write', 'approval', 'ask');
const keys = fc.option(fc.constantFrom('k1', 'k2', 'k3'), { nil: undefined, freq: 2 });

const actions = fc.oneof(
  action(5, 'ask', fc.tuple(fc.constantFrom('a', 'b', 'c', 'd'), keys, rarely, rarely), (world, input) =>
    world.ask(...input),
  ),
  action(8, 'work', fc.tuple(rarely, fc.oneof(steps, endings)), (world, [stale, step]) =>
    world.work(Number(stale), step),
  ),
  action(2, 'take', fc.constant(0), (world) =>
    world.apply((record, moment) => takeTurn(record, record.runs[0]?.id ?? '', moment)),
  ),
  action(2, 'wait', fc.constantFrom(100, 2000, 20_000), (world, ms) => (world.now += ms)),
  action(3, 'sweep', fc.constant(0), (world) => world.sweep()),
  action(
    3,
    'decide',
    fc.tuple(fc.nat(1), fc.nat(2), fc.constantFrom('approved', 'denied')),
    (world, [run, index, verdict]) =>
      world.apply((record, moment) => decide(record, { runId: world.pick(run), index, verdict, traceId: '' }, moment)),
  ),
  action(1, 'cancel', fc.tuple(fc.nat(3), fc.constantFrom('requested', 'left')), (world, [run, reason]) =>
    world.apply((record, moment) => cancel(unchanged(record), world.pick(run), reason, moment)),
  ),
  action(1, 'erase', rarely, (world, really) => really && world.apply(erase)),
);
const histories = fc.array(actions, { maxLength: 60, size: 'max' });

describe("a session's record, under any order of events", () => {
  it('keeps turns in order, one holder, one run per key and one decision per call', () => {
    const property = fc.property(histories, (history) => {
      const world = new World();
      for (const act of history) {
        act(world);
        world.check();
      }
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it('lets the sweeper end every run, even when every holder dies', () => {
    const property = fc.property(histories, (history) => {
      const world = new World();
      for (const act of history) act(world);
      for (let round = 0; round < 200 && world.record.runs.length > 0; round++) {
        world.now = Math.max(world.now, dueAt(world.record)!);
        world.sweep();
        world.apply((record, moment) => takeTurn(record, record.runs[0]?.id ?? '', moment));
      }
      world.check();
      expect(world.record.runs).toEqual([]);
    });
    fc.assert(property, { seed: 2, numRuns: 300 });
  });

  it('fails a run after three recoveries without progress, and not before', () => {
    const world = new World();
    world.ask('a', undefined, false, false);
    const statuses = [1, 2, 3, 4].map(() => {
      world.now += 2 * leaseMs;
      world.sweep();
      return world.record.runs[0]?.status ?? world.record.latest?.error?.name;
    });
    expect(statuses).toEqual(['running', 'running', 'running', 'recovery_failed']);
  });
});
