import type { GatewayError } from '../core/errors.js';
import type { Delta, RunEvent } from '../core/events.js';
import { resultOf, textOf } from '../core/messages.js';
import type { TraceContext } from '../core/tracing.js';
import type { Entry } from './journal/entries.js';
import type { RunState } from './session/session.js';

export interface AttendanceOptions {
  readonly trace: TraceContext;
  /** Stop waiting after this long. The run goes on. */
  readonly waitMs?: number;
  readonly listener?: (event: RunEvent) => void;
  /** The id of the last event that the listener has, when it re-attaches. */
  readonly lastEventId?: number;
}

/** One caller waiting for one run: whether it is still there, and what it has been shown. */
export class Attendance {
  readonly trace: TraceContext;
  /** It will get no reply from this request. */
  left = false;
  onLeave?: () => void;
  /** How many of the run's entries it has been shown. */
  shown: number;
  private readonly listener?: (event: RunEvent) => void;
  private readonly waitUntil: number;
  private runId?: string;
  private error?: GatewayError;
  private interrupt?: () => void;
  /** It may hold deltas of a step that is not stored. */
  private ahead: boolean;

  constructor({ trace, waitMs = Infinity, listener, lastEventId }: AttendanceOptions) {
    this.trace = trace;
    this.listener = listener;
    this.waitUntil = Date.now() + waitMs;
    this.shown = lastEventId ?? 0;
    this.ahead = lastEventId !== undefined;
  }

  get streams(): boolean {
    return this.listener !== undefined;
  }

  /** It waits no longer. */
  get over(): boolean {
    return this.left || (this.waitUntil !== Infinity && Date.now() >= this.waitUntil);
  }

  leave(): void {
    if (this.left) return;
    this.left = true;
    this.interrupt?.();
    this.onLeave?.();
  }

  /** Sends the caller away with an error, while the run goes on. */
  dismiss(error: GatewayError): void {
    if (this.left) return;
    this.left = true;
    this.error = error;
    this.interrupt?.();
  }

  /** Resolves to nothing when the caller stops waiting first. */
  wait<T>(work: Promise<T>): Promise<T | undefined> {
    return new Promise((resolve, reject) => {
      const interrupt = (): void => {
        clearTimeout(timer);
        if (this.error) reject(this.error);
        else resolve(undefined);
      };
      const timer = this.waitUntil === Infinity ? undefined : setTimeout(interrupt, this.waitUntil - Date.now());
      this.interrupt = interrupt;
      if (this.left) interrupt();
      const settle = (value: T): void => {
        clearTimeout(timer);
        resolve(value);
      };
      work.then(settle, reject);
    });
  }

  readonly delta = (delta: Delta): void => {
    if (this.left) return;
    this.ahead = delta.type !== 'text.reset';
    this.listener?.(delta);
  };

  /** Shows the stored steps that are new to it. `live`: the deltas that it holds are those of the next reply. */
  show({ record, run, entries }: RunState, live = false): void {
    const { listener } = this;
    if (!listener || this.left) return;
    if (this.runId !== run.id) {
      if (this.runId !== undefined) this.shown = 0;
      this.runId = run.id;
      const id = entries.length > 0 ? 1 : undefined;
      if (this.shown === 0)
        listener({ type: 'run.started', id, runId: run.id, sessionId: record.id, agent: run.agent });
    }
    if (this.ahead && !live) this.delta({ type: 'text.reset' });
    for (const entry of entries.slice(this.shown)) {
      const id = ++this.shown;
      if (entry.kind === 'reply' && this.ahead) this.ahead = false;
      else if (entry.kind === 'fallback' && this.ahead) this.replace(entry, id);
      else for (const event of eventsOf(entry, id)) listener(event);
    }
  }

  private replace(entry: Entry, id: number): void {
    this.delta({ type: 'text.reset' });
    for (const event of eventsOf(entry, id)) this.listener?.(event);
  }
}

function eventsOf(entry: Entry, id: number): RunEvent[] {
  switch (entry.kind) {
    case 'reply':
    case 'fallback': {
      const [thinking, text] = [textOf(entry.message, 'thinking'), textOf(entry.message)];
      const events: RunEvent[] = thinking ? [{ type: 'thinking.delta', text: thinking }] : [];
      return text ? [...events, { type: 'text.delta', id, text }] : events;
    }
    case 'start':
      return [{ type: 'tool.started', id, step: entry.step, name: entry.tool }];
    case 'result': {
      const status = resultOf(entry.message)?.status ?? 'unknown';
      return [{ type: 'tool.finished', id, step: entry.step, name: entry.message.sender, status }];
    }
    default:
      return [];
  }
}
