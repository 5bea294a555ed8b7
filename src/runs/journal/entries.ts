import type { ErrorName } from '../../core/errors.js';
import type { Reply } from '../../core/loop.js';
import type { Message } from '../../core/messages.js';
import type { Arguments, Effect } from '../../core/tool.js';
import type { AgentOutput, OutputSchema } from '../../core/turn.js';
import { addUsage, noUsage, type Usage } from '../../core/usage.js';
import type { EarlierMessage, Guidance } from './guidance.js';
import type { Provenance, Rehearsal } from './rehearsal.js';

/** Opens a run. */
export interface QuestionEntry {
  readonly kind: 'question';
  readonly runId: string;
  readonly at: number;
  readonly message: Message;
  readonly outputSchema?: OutputSchema;
  readonly guidance?: Guidance;
  /** Takes the place of the session's earlier turns. */
  readonly history?: readonly EarlierMessage[];
  readonly rehearsal?: Rehearsal;
}

interface Step {
  /** Below the run's own agent it starts with the path of a stage, such as `review/2.0`. */
  readonly step: string;
  readonly at: number;
}

export interface ReplyEntry extends Step, Reply {
  readonly kind: 'reply';
  /** The model lacked some of its agent's tools. */
  readonly degraded?: true;
}

/** A reply that was not accepted: a stronger model was asked instead, or the same one again with `problem`. */
export interface DraftEntry extends Step, Reply {
  readonly kind: 'draft';
  readonly problem: string;
  readonly escalated: boolean;
}

/** Stored before a tool runs. */
export interface StartEntry extends Step {
  readonly kind: 'start';
  readonly tool: string;
  readonly effect: Effect;
  /** Of a write, which keeps the lease for that long. */
  readonly timeoutMs?: number;
  readonly personal?: boolean;
}

export interface ResultEntry extends Step {
  readonly kind: 'result';
  readonly message: Message;
  /** The session's variables that the call set. `null` removes one. */
  readonly state?: Readonly<Record<string, unknown>>;
  /** Only in a rehearsal. */
  readonly provenance?: Provenance;
  /** Its text holds passages, which are the run's sources. */
  readonly cites?: true;
  /** Something could not be looked up, and no tool's status shows that. */
  readonly degraded?: true;
  /** Looked up before the first step, and not at the model's request. */
  readonly briefing?: true;
}

/** Opens a stage: what one agent asks of another. */
export interface InputEntry extends Step {
  readonly kind: 'input';
  readonly message: Message;
}

/** Closes a stage. With the step `''`, it is the answer of a run whose own agent is a workflow. */
export interface OutputEntry extends Step, Pick<AgentOutput, 'structured' | 'stopReason' | 'skipped'> {
  readonly kind: 'output';
  readonly message: Message;
  /** It repeats the last reply of the stage's model, so it is no message of its own. */
  readonly repeats?: boolean;
}

/** A step's failure that its workflow went on from, so it has to fail the same way on every replay. */
export interface FailureEntry extends Step {
  readonly kind: 'failure';
  readonly error: ErrorName;
  readonly reason: string;
}

export interface ValueEntry extends Step {
  readonly kind: 'value';
  readonly value?: unknown;
}

/** Which version of an agent's instructions it was given. */
export interface VersionEntry extends Step {
  readonly kind: 'version';
  readonly agent: string;
  readonly version: string;
}

/** Stands for the journal before position `upTo`, in what the model is sent. */
export interface SummaryEntry extends Step {
  readonly kind: 'summary';
  readonly text?: string;
  /** The conversation itself, word for word, when only the work behind it had grown too large. */
  readonly messages?: readonly Message[];
  readonly upTo: number;
  readonly usage: Usage;
}

/** What a `reply()` has used of an embedding model. */
export interface EmbeddingEntry extends Step {
  readonly kind: 'embedding';
  readonly usage: Usage;
}

/** A call that waits for a person: exactly what they are asked about. */
export interface PauseEntry extends Step {
  readonly kind: 'approval' | 'ask';
  readonly tool: string;
  readonly target: string;
  readonly arguments: Arguments;
  readonly expiresAt: number;
  /** An earlier call of this tool in the session ended `unknown`. */
  readonly doubted?: true;
}

/** The agent's `fallback_reply`. The caller saw it; the model never does. */
export interface FallbackEntry {
  readonly kind: 'fallback';
  readonly at: number;
  readonly message: Message;
}

/** The upstream refused this run's text, and would refuse every later turn that repeats it. */
export interface WithheldEntry {
  readonly kind: 'withheld';
  readonly at: number;
}

export type StepEntry =
  | ReplyEntry
  | DraftEntry
  | StartEntry
  | ResultEntry
  | PauseEntry
  | InputEntry
  | OutputEntry
  | FailureEntry
  | ValueEntry
  | VersionEntry
  | SummaryEntry
  | EmbeddingEntry;

/** One item of a session's journal. A run is the range from its question to the next. */
export type Entry = QuestionEntry | StepEntry | FallbackEntry | WithheldEntry;

export function isPause(entry: Entry): entry is PauseEntry {
  return entry.kind === 'approval' || entry.kind === 'ask';
}

/** Whether the run did without some of its knowledge, memories or tools. */
export function fellShort(entries: readonly Entry[]): boolean {
  return entries.some((entry) => (entry.kind === 'reply' || entry.kind === 'result') && entry.degraded);
}

export function latestSummary(entries: readonly Entry[]): SummaryEntry | undefined {
  return entries.findLast((entry) => entry.kind === 'summary');
}

export function startsWrite(entry: Entry): entry is StartEntry {
  return entry.kind === 'start' && entry.effect !== 'read';
}

export function hasWrites(entries: readonly Entry[]): boolean {
  return entries.some(startsWrite);
}

/** The stage that a step belongs to. Nothing, for a step of the run's own agent. */
export function stageOf(step: string): string | undefined {
  const end = step.lastIndexOf('/');
  return end < 0 ? undefined : step.slice(0, end);
}

/** What a step shares with those beside it: `''`, or its stage and a slash. */
export function pathOf(step: string): string {
  return step.slice(0, step.lastIndexOf('/') + 1);
}

/** Part of the conversation between the user and the run's own agent, and not of a stage's work. */
export function isConversation(entry: Entry): boolean {
  if (entry.kind === 'result' && entry.briefing) return false;
  if (entry.kind === 'reply' || entry.kind === 'result') return !entry.step.includes('/');
  return entry.kind === 'output' ? entry.step === '' : entry.kind === 'question' || entry.kind === 'fallback';
}

export function usageOf(entries: readonly Entry[]): Usage {
  let total = noUsage;
  for (const entry of entries) if ('usage' in entry) total = addUsage(total, entry.usage);
  return total;
}

/** Adds these entries' usage to the total of every path above them: `''`, `review/`, `review/3/`. */
export function tallyUsage(entries: readonly Entry[], totals = new Map<string, Usage>()): Map<string, Usage> {
  for (const entry of entries) {
    if (!('usage' in entry)) continue;
    let end = 0;
    do {
      const path = entry.step.slice(0, end);
      totals.set(path, addUsage(totals.get(path) ?? noUsage, entry.usage));
    } while ((end = entry.step.indexOf('/', end) + 1) > 0);
  }
  return totals;
}
