import { EventEmitter } from 'node:events';
import { GatewayError } from '../../core/errors.js';
import type { Attendance } from './attendance.js';
import type { Execution } from '../execution/execution.js';
import type { Executor } from '../execution/executor.js';
import { keyOf } from '../ids.js';
import type { RunReader } from '../views/reader.js';
import { isFinished } from '../session/record.js';
import type { RunState } from '../session/session.js';
import { takeTurn, watch } from '../session/upkeep.js';
import type { Sessions } from '../commits/sessions.js';

/** Announcements can be lost, and the store can go away without one. */
const pollMs = 500;

export interface Following {
  /** Start the run on this replica when its turn comes, so that the caller gets its deltas. */
  readonly drives: boolean;
  /** When this replica is running it already. */
  readonly execution?: Execution;
}

/** Waits with a caller for a run, whichever replica has it. */
export class Follower {
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private readonly waiting = new Map<Attendance, Following>();

  constructor(
    private readonly sessions: Sessions,
    private readonly reader: RunReader,
    private readonly executor: Executor,
  ) {
    sessions.onChange((key) => this.changes.emit(key));
  }

  /** No caller waits for a run that it asked for. */
  get idle(): boolean {
    return ![...this.waiting.values()].some(({ drives }) => drives);
  }

  dismissAll(error: GatewayError): void {
    for (const attendance of this.waiting.keys()) attendance.dismiss(error);
  }

  /** Resolves when the run has ended or needs a person, or when the caller stops waiting. */
  async follow(runId: string, attendance: Attendance, following: Following): Promise<RunState> {
    const outcome = following.execution && (await attendance.wait(following.execution.outcome));
    if (outcome && isSettled(outcome)) return outcome;
    this.waiting.set(attendance, following);
    try {
      return await this.watch(runId, attendance, following);
    } finally {
      this.waiting.delete(attendance);
    }
  }

  private async watch(runId: string, attendance: Attendance, { drives }: Following): Promise<RunState> {
    const key = keyOf(runId);
    for (let state: RunState | undefined; ;) {
      const change = this.nextChange(key);
      try {
        state = await this.reader.state(runId, state);
        if (!state) throw new GatewayError('run_cancelled', 'The run was cancelled, because its session was deleted.');
        attendance.throwIfDismissed();
        attendance.show(state);
        const [head] = state.record.runs;
        if (isSettled(state) || attendance.over) return state;
        else if (drives && head?.id === runId && head.status === 'queued' && !head.background) {
          const { execution } = await this.executor.update(
            key,
            ({ record }, moment) => takeTurn(record, runId, moment),
            attendance,
          );
          const outcome = await attendance.wait(execution?.outcome ?? change.happened.then(() => undefined));
          if (outcome && isSettled(outcome)) return outcome;
        } else if (state.record.watched) await attendance.wait(change.happened);
        else await this.sessions.update(key, ({ record }) => watch(record));
      } finally {
        change.stop();
      }
    }
  }

  /** Start listening before reading, or a change in between is missed. */
  nextChange(key: string): { happened: Promise<void>; stop: () => void } {
    let stop = (): void => undefined;
    const happened = new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, pollMs);
      this.changes.on(key, resolve);
      stop = () => {
        clearTimeout(timer);
        this.changes.off(key, resolve);
      };
    });
    return { happened, stop };
  }
}

/** Nothing more will happen to it without a person: it has ended, or it or the run before it waits. */
function isSettled({ record, run }: RunState): boolean {
  return isFinished(run) || record.runs[0]?.status === 'waiting';
}
