import type { Agents } from '../core/agent.js';
import { stringifyJson } from '../core/json.js';
import { type Call, callsAt } from '../core/loop.js';
import { resultOf, textOf } from '../core/messages.js';
import { missingResult } from '../runs/journal/calls.js';
import {
  type DraftEntry,
  type Entry,
  type InputEntry,
  pathOf,
  type ReplyEntry,
  type StartEntry,
} from '../runs/journal/entries.js';
import { Journal } from '../runs/journal/journal.js';
import { isFinished, type Wait } from '../runs/session/record.js';
import type { RunState } from '../runs/session/session.js';
import { usageView, type UsageView } from '../runs/views/stages.js';
import type { PromptView } from './prompt.js';

type Texts = Partial<Record<'input' | 'text' | 'thinking' | 'arguments' | 'result' | 'error' | 'decided_by', string>>;

export interface Detail extends Texts {
  readonly kind: 'model' | 'tool' | 'retrieval' | 'stage' | 'step' | 'wait';
  readonly name: string;
  readonly status: string;
  readonly usage?: UsageView;
  readonly prompt?: PromptView;
}

export interface Bar {
  readonly id: string;
  readonly agent: string;
  readonly from: number;
  readonly to: number;
  readonly detail: Detail;
  readonly parts: Bar[];
}

/** The run's own agent, or a stage. */
interface Lane extends Pick<Bar, 'agent' | 'to' | 'parts'> {
  /** When something last happened in it. A model call has no entry for its start, which is then. */
  at: number;
  /** Its model's turn comes after these calls. Absent when it has answered, or has no loop. */
  awaits?: readonly Call[];
  readonly ended: boolean;
  readonly error?: string;
}

/** The errors with which a model call can end a run. */
const ofModels = /^(upstream_\w+|context_overflow|media_not_accepted|budget_exhausted|run_timeout|run_cancelled)\b/;

/** Lays out a run's journal in time. */
export class Waterfall {
  readonly bars: Bar[] = [];
  readonly end: number;
  private readonly journal: Journal;
  private readonly root: Lane;
  private readonly lanes = new Map<string, Lane>();
  private readonly calls = new Map<string, Bar>();
  private readonly waits: (Wait & { readonly from: number; readonly until: number })[] = [];

  constructor(
    private readonly state: RunState,
    private readonly prompts: ReadonlyMap<Entry, PromptView>,
    private readonly agents: Agents,
  ) {
    const { run, entries } = state;
    const failure = run.error && `${run.error.name}: ${run.error.message}`;
    const error = run.degraded ? 'upstream_unavailable: The fallback reply was sent instead.' : failure;
    const awaits = run.from === undefined || agents.find(run.agent)?.custom ? undefined : [];
    this.end = run.finishedAt ?? Date.now();
    this.journal = new Journal(entries, () => Promise.resolve());
    const ended = isFinished(run);
    this.root = { agent: run.agent, to: this.end, parts: this.bars, at: run.createdAt, awaits, ended, error };
    this.lanes.set('', this.root);
    this.addWaits();
    for (const entry of entries) if ('step' in entry) this.addEntry(entry);
    for (const [path, lane] of this.lanes) this.addUnanswered(path, lane);
  }

  private addWaits(): void {
    const { run, entries } = this.state;
    const stored: readonly Wait[] = run.from === undefined ? [{ for: 'turn', from: run.createdAt }] : (run.waits ?? []);
    for (const [index, wait] of stored.entries()) {
      const { until = this.end } = wait;
      const lastSign = Math.max(entries.findLast(({ at }) => at < until)?.at ?? 0, this.waits.at(-1)?.until ?? 0);
      const { from = Math.max(lastSign, run.createdAt) } = wait;
      const status = wait.until === undefined && !this.root.ended ? 'running' : 'ok';
      this.waits.push({ ...wait, from, until });
      this.add(this.root, `wait:${index}`, from, until, { kind: 'wait', name: wait.for, status });
    }
  }

  private addEntry(entry: Extract<Entry, { step: string }>): void {
    const { kind, step, at } = entry;
    const lanes = this.lanesAbove(step);
    const lane = lanes.at(-1) ?? this.root;
    const id = `${kind}:${step}`;
    const name = step.slice(pathOf(step).length);
    if (kind === 'input') this.addStage(lane, entry, name);
    if (kind === 'reply' || kind === 'draft') this.addReply(lane, entry);
    if (kind === 'start' && !this.calls.has(step)) this.addLookUp(lane, entry);
    if ((kind === 'summary' && !entry.messages) || kind === 'embedding') {
      const [text, usage] = [kind === 'summary' ? entry.text : undefined, usageView(entry.usage)];
      const detail = { kind: 'model', name: kind, status: 'ok', text, usage } as const;
      this.add(lane, `${id}:${lane.parts.length}`, this.startOf(lane, at), at, detail);
    }
    if (kind === 'value') lane.awaits = undefined;
    if (kind === 'value' && name) {
      const result = entry.value === undefined ? undefined : stringifyJson(entry.value);
      this.add(lane, id, this.startOf(lane, at), at, { kind: 'step', name, status: 'ok', result });
    }
    if (kind === 'failure' && !this.journal.find('input', step)) {
      const error = `${entry.error}: ${entry.reason}`;
      this.add(lane, id, this.startOf(lane, at), at, { kind: 'step', name, status: 'error', error });
    }
    for (const one of lanes) one.at = Math.max(one.at, at);
  }

  private addStage(lane: Lane, { step, at, message }: InputEntry, name: string): void {
    const [output, failure] = [this.journal.find('output', step), this.journal.find('failure', step)];
    const call = this.calls.get(step);
    const to = (output ?? failure)?.at ?? lane.to;
    const ended = lane.ended || (output ?? failure) !== undefined;
    const error = output ? undefined : failure ? `${failure.error}: ${failure.reason}` : lane.error;
    const agent = message.receiver;
    const { parts } = this.add({ agent, parts: (call ?? lane).parts }, `stage:${step}`, at, to, {
      kind: 'stage',
      name: call ? agent : name,
      status: output ? (output.skipped ? 'skipped' : 'ok') : ended ? 'error' : 'running',
      input: textOf(message) || undefined,
      text: (output && textOf(output.message)) || undefined,
      error,
      usage: usageView(this.journal.usageBelow(`${step}/`)),
    });
    if (!call) lane.awaits = undefined;
    this.lanes.set(`${step}/`, { agent, to, parts, at, awaits: output ? undefined : [], ended, error });
  }

  private addReply(lane: Lane, entry: ReplyEntry | DraftEntry): void {
    const { kind, step, at, message, finish } = entry;
    const model = message.metadata?.model;
    // Without a model it is a call that code made.
    if (typeof model === 'string') {
      this.addFailedTries(lane, step, at);
      const cut = { stop: undefined, length: 'It was cut off.', filter: 'The content filter stopped it.' }[finish];
      this.add(lane, `model:${step}`, this.startOf(lane, at), at, {
        kind: 'model',
        name: model,
        status: kind === 'draft' ? 'rejected' : cut ? 'error' : 'ok',
        text: textOf(message) || undefined,
        thinking: textOf(message, 'thinking') || undefined,
        error: kind === 'draft' ? entry.problem : cut,
        usage: usageView(entry.usage),
        prompt: this.prompts.get(entry),
      });
    }
    if (kind === 'draft') return;
    const calls = callsAt(step, message);
    lane.awaits = calls.length > 0 && this.lanes.has(pathOf(step)) ? calls : undefined;
    for (const call of calls) this.addCall(lane, call, at);
  }

  /** A call that no reply made: what an agent looks up before its first step. */
  private addLookUp(lane: Lane, { step, tool, at }: StartEntry): void {
    const block = { type: 'tool_call', id: step, name: tool, arguments: '' } as const;
    const call: Call = { step, block, reply: { role: 'assistant', sender: lane.agent, receiver: tool, blocks: [] } };
    lane.awaits = [...(lane.awaits ?? []), call];
    this.addCall(lane, call, at);
  }

  private addCall(lane: Lane, call: Call, askedAt: number): void {
    const { journal } = this;
    const { step, block } = call;
    const [start, stored] = [journal.find('start', step), journal.find('result', step)];
    const pause = journal.find('approval', step) ?? journal.find('ask', step);
    const decision = this.state.run.pauses?.find((one) => one.step === step)?.decision;
    if (pause) {
      const name = pause.kind === 'ask' ? 'answer' : 'approval';
      const { verdict: status = 'pending', at = lane.to, by, reason } = decision ?? {};
      this.add(lane, `wait:${step}`, pause.at, at, { kind: 'wait', name, status, decided_by: by, text: reason });
    }
    const message = stored?.message ?? (lane.ended ? missingResult(call, start) : undefined);
    const result = message && resultOf(message);
    const from = start?.at ?? stored?.at ?? (pause ? (decision?.at ?? lane.to) : askedAt);
    const bar = this.add(lane, `tool:${step}`, from, stored?.at ?? (start ? lane.to : from), {
      kind: stored?.cites || !block.arguments ? 'retrieval' : 'tool',
      name: block.name,
      status: result?.status ?? (start ? 'running' : 'pending'),
      arguments: block.arguments || undefined,
      result: result?.text,
    });
    this.calls.set(step, bar);
  }

  /** The model call that is under way, or that ended its stage or its run. Neither has an entry. */
  private addUnanswered(path: string, lane: Lane): void {
    if (!lane.awaits?.every(({ step }) => this.journal.find('result', step))) return;
    this.addFailedTries(lane, `${path}last`, lane.to);
    const { error, ended, to } = lane;
    if (ended ? !ofModels.test(error ?? '') : this.state.run.status !== 'running') return;
    const detail = { kind: 'model', name: this.modelOf(lane), status: ended ? 'error' : 'running', error } as const;
    this.add(lane, `model:${path}last`, this.startOf(lane, to), to, detail);
  }

  /** The model calls after which the run failed or backed off, before it was continued. */
  private addFailedTries(lane: Lane, step: string, before: number): void {
    for (const [index, { from, until, error = '' }] of this.waits.entries()) {
      if (from < lane.at || until > before || !ofModels.test(error)) continue;
      const detail = { kind: 'model', name: this.modelOf(lane), status: 'error', error } as const;
      this.add(lane, `model:${step}:${index}`, Math.min(this.startOf(lane, from), from), from, detail);
    }
  }

  private modelOf({ agent }: Lane): string {
    return this.agents.find(agent)?.model.name ?? 'model';
  }

  private startOf(lane: Lane, end: number): number {
    return Math.max(lane.at, this.waits.findLast(({ until }) => until <= end)?.until ?? 0);
  }

  /** The outermost first. */
  private lanesAbove(step: string): Lane[] {
    const names = step.split('/');
    return names.flatMap((_, depth) => this.lanes.get([...names.slice(0, depth), ''].join('/')) ?? []);
  }

  /** Replicas' clocks can differ, so an end can seem to come before its start. */
  private add(
    { agent, parts }: Pick<Bar, 'agent' | 'parts'>,
    id: string,
    from: number,
    to: number,
    detail: Detail,
  ): Bar {
    const bar = { id, agent, from, to: Math.max(from, to), detail, parts: [] };
    parts.push(bar);
    return bar;
  }
}
