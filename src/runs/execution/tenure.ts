import { setTimeout as sleep } from 'node:timers/promises';
import type { GatewayError } from '../../core/errors.js';
import type { Entry } from '../journal/entries.js';
import type { Change, Moment } from '../session/change.js';
import { advance, LeaseLost, type Progress } from '../session/holding.js';
import type { SessionRecord } from '../session/record.js';
import type { Session } from '../session/session.js';
import { isStoreDown, type Sessions } from '../commits/sessions.js';

const retryMs = 250;

export type HeldTransition = (record: SessionRecord, progress: Progress, moment: Moment) => Change;

export interface TenureListener {
  committed(session: Session): void;
  /** Called at each failed attempt. Returns whether to try again. */
  storeDown(error: GatewayError): boolean;
}

/** Writes to a session under one lease, through any outage of the store. */
export class Tenure {
  private readonly startedAt: number;

  constructor(
    private readonly sessions: Sessions,
    /** As of this holder's last commit. */
    public session: Session,
    readonly token: string,
    private readonly listener: TenureListener,
  ) {
    this.startedAt = Date.now() - (session.record.runs[0]?.elapsedMs ?? 0);
  }

  get elapsedMs(): number {
    return Date.now() - this.startedAt;
  }

  get remainingMs(): number {
    return (this.session.record.lease?.until ?? 0) - Date.now();
  }

  /** Throws `LeaseLost` when another replica has taken over. */
  async commit(entries: readonly Entry[], transition: HeldTransition = advance): Promise<Change> {
    const { key, record } = this.session;
    const apply = (session: Session, moment: Moment): Change => {
      const progress = { token: this.token, entries, position: record.length, elapsedMs: this.elapsedMs };
      return transition(session.record, progress, moment);
    };
    for (;;) {
      try {
        const { session, change } = await this.sessions.update(key, apply, { known: this.session });
        this.session = session;
        this.listener.committed(session);
        return change;
      } catch (error) {
        if (!isStoreDown(error)) throw error;
        if (!this.listener.storeDown(error)) throw new LeaseLost();
        await sleep(retryMs);
      }
    }
  }

  /** A replica that was frozen since its last commit finds out here, before it sends a write. */
  async cover(durationMs: number): Promise<void> {
    while (this.remainingMs < durationMs) await this.commit([]);
  }
}
