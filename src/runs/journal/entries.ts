import type { Reply } from '../../core/loop.js';
import type { Message } from '../../core/messages.js';
import type { Arguments, Effect } from '../../core/tool.js';

/** Opens a run. */
export interface QuestionEntry {
  readonly kind: 'question';
  readonly runId: string;
  readonly at: number;
  readonly message: Message;
}

interface Step {
  readonly step: string;
  readonly at: number;
}

export interface ReplyEntry extends Step, Reply {
  readonly kind: 'reply';
}

/** Stored before a tool runs. */
export interface StartEntry extends Step {
  readonly kind: 'start';
  readonly tool: string;
  readonly effect: Effect;
  /** Of a write, which keeps the lease for that long. */
  readonly timeoutMs?: number;
}

export interface ResultEntry extends Step {
  readonly kind: 'result';
  readonly message: Message;
}

/** A call that waits for a person: exactly what they are asked about. */
export interface PauseEntry extends Step {
  readonly kind: 'approval' | 'ask';
  readonly tool: string;
  readonly target: string;
  readonly arguments: Arguments;
  readonly expiresAt: number;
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

export type StepEntry = ReplyEntry | StartEntry | ResultEntry | PauseEntry;

/** One item of a session's journal. A run is the range from its question to the next. */
export type Entry = QuestionEntry | StepEntry | FallbackEntry | WithheldEntry;

export function isPause(entry: Entry): entry is PauseEntry {
  return entry.kind === 'approval' || entry.kind === 'ask';
}
