import type { GatewayError } from '../../core/errors.js';
import type { Delta, Listener, Origin } from '../../core/events.js';
import type { TraceContext } from '../../core/tracing.js';
import { stageOf } from '../journal/entries.js';
import { tell } from '../journal/events.js';
import type { RunState } from '../session/session.js';

export interface AttendanceOptions {
  readonly trace: TraceContext;
  /** Stop waiting after this long. The run goes on. */
  readonly waitMs?: number;
  readonly listener?: Listener;
  /** The id of the last event that the listener has, when it re-attaches. */
  readonly lastEventId?: number;
}

/** One caller waiting for one run: whether it is still there, and what it has been shown. */
export class Attendance {
  readonly trace: TraceContext;
  /** It will get no reply from this request. */
  left = false;
  /** It asked for the run, unlike an approver or a listener, so a reply to it is the reply to the question. */
  asked = false;
  /** Its retry would be known only by its words. */
  keyless = false;
  onLeave?: () => void;
  /** Told which run its query became or joined. */
  onAdmitted?: (runId: string) => void;
  /** How many of the run's entries it has been shown. */
  shown: number;
  private readonly listener?: Listener;
  private readonly waitUntil: number;
  private runId?: string;
  private error?: GatewayError;
  private interrupt?: () => void;
  /** The model call whose deltas it hears, ahead of the journal. */
  private speaker?: { readonly step: string; readonly origin: Origin; spoke: boolean };

  constructor({ trace, waitMs = Infinity, listener, lastEventId }: AttendanceOptions) {
    this.trace = trace;
    this.listener = listener;
    this.waitUntil = Date.now() + waitMs;
    this.shown = lastEventId ?? 0;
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

  /** A caller that was sent away is shown no more steps, so it must get the error and not a finished run. */
  throwIfDismissed(): void {
    if (this.error) throw this.error;
  }

  /** Resolves to nothing when the caller stops waiting first. */
  wait<T>(work: Promise<T>): Promise<T | undefined> {
    return new Promise((resolve, reject) => {
      const interrupt = (): void => {
        clearTimeout(timer);
        if (this.error) reject(this.error);
        else resolve(undefined);
      };
      const timer =
        this.waitUntil === Infinity ? undefined : setTimeout(interrupt, Math.max(0, this.waitUntil - Date.now()));
      this.interrupt = interrupt;
      if (this.left) interrupt();
      const settle = (value: T): void => {
        clearTimeout(timer);
        resolve(value);
      };
      work.then(settle, reject);
    });
  }

  /** Lets one model call send its deltas, until its reply or any other step is stored. */
  listen(agent: string, step: string): (delta: Delta) => void {
    this.takeBack();
    const speaker = { step, origin: { agent, stage: stageOf(step) }, spoke: false };
    this.speaker = speaker;
    return (delta) => {
      if (this.left || this.speaker !== speaker) return;
      speaker.spoke = delta.type !== 'text.reset';
      this.listener?.(delta, speaker.origin);
    };
  }

  /** Shows the stored steps that are new to it. `live`: they come from the attempt whose deltas it has heard. */
  show(state: RunState, live = false): void {
    const { record, run, entries } = state;
    const { listener } = this;
    if (!listener || this.left) return;
    if (this.runId !== run.id) {
      if (this.runId !== undefined) this.shown = 0;
      this.runId = run.id;
      const origin = { agent: run.agent, id: entries.length > 0 ? 1 : undefined };
      if (this.shown === 0) listener({ type: 'run.started', runId: run.id, sessionId: record.id }, origin);
      // It may hold deltas from after the id that it re-attached with.
      else listener({ type: 'text.reset' }, { agent: run.agent });
    }
    if (!live) this.takeBack();
    while (this.shown < entries.length) {
      const entry = entries[this.shown];
      const heard = entry?.kind === 'reply' && entry.step === this.speaker?.step && this.speaker.spoke;
      if (heard) this.speaker = undefined;
      else this.takeBack();
      if (!heard) tell(listener, state, this.shown);
      this.shown++;
    }
  }

  private takeBack(): void {
    if (this.speaker?.spoke && !this.left) this.listener?.({ type: 'text.reset' }, this.speaker.origin);
    this.speaker = undefined;
  }
}
