import { hostname } from 'node:os';
import { mayUse, type Viewer } from '../access/principal.js';
import type { Settings } from '../config/settings.js';
import { GatewayError } from '../core/errors.js';
import { randomHex } from '../core/random.js';
import type { Page, PageRequest } from '../runs/views/paging.js';
import type { LogBook, LogLine } from './log-book.js';
import { listLogs, type LogFilter } from './logs.js';
import { chartsOf, type ChartsView } from './overview.js';
import { liveReplicas, type Pulse, type ReplicaView, sendPulse } from './replicas.js';
import type { Tally } from './tally.js';
import type { Sources } from './timeline.js';
import { Totals, type Window, windows } from './totals.js';

export interface OverviewView extends ChartsView {
  readonly window: Window;
  readonly bucket_seconds: number;
  readonly replicas: ReplicaView[];
  readonly queued_runs: number;
  readonly pending_approvals: number;
}

export interface InsightParts extends Sources {
  readonly replica: string;
  readonly tally: Tally;
  /** Absent when Studio is off. */
  readonly logBook?: LogBook;
}

const saveEveryMs = 5000;

export const newReplicaId = (): string => `${hostname()}-${randomHex(8)}`;

/** Whose admins see the lines of no tenant: the only one that credentials can have, or else GATEWAY_API_KEY's. */
function operatorOf({ apiKey, file: { auth } }: Settings): string {
  const [first, ...others] = [...auth.keys, ...(auth.jwt ? [auth.jwt] : [])].map(({ tenant }) => tenant);
  return !apiKey && first !== undefined && others.every((tenant) => tenant === first) ? first : 'default';
}

/** Saves what this replica has seen every few seconds, and answers from what all have saved. */
export class Insights {
  private readonly totals: Totals;
  private readonly timer = setInterval(() => void this.tick(), saveEveryMs).unref();
  private saving = Promise.resolve();
  private nextSave?: Promise<void>;

  constructor(readonly sources: InsightParts) {
    this.totals = new Totals(sources.store, sources.replica);
    void this.tick();
  }

  async overview(viewer: Viewer, window: Window, agent?: string): Promise<OverviewView> {
    const { store, reader } = this.sources;
    await this.save();
    const [buckets, replicas, queued, pending] = await Promise.all([
      this.totals.read(viewer.tenant, window),
      liveReplicas(store, this.pulse(), viewer.tenant),
      reader.count(viewer, { status: 'queued', agent }),
      reader.count(viewer, { status: 'approval', agent }),
    ]);
    return {
      window,
      bucket_seconds: windows[window].bucketMs / 1000,
      ...chartsOf(buckets, (name) => mayUse(viewer, name) && name === (agent ?? name)),
      replicas,
      queued_runs: queued,
      pending_approvals: pending,
    };
  }

  async logs(viewer: Viewer, filter: LogFilter, page: PageRequest): Promise<Page<LogLine>> {
    const { sources } = this;
    if (!sources.logBook) throw new GatewayError('not_found', 'No log lines are kept, since studio is false.');
    await this.save();
    const operator = viewer.tenant === operatorOf(sources.current().settings);
    return listLogs(sources, { ...viewer, operator }, filter, page);
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    await this.tick(true);
  }

  /** The store logs its own failures, and what is not saved now is saved later. */
  private async tick(gone?: boolean): Promise<void> {
    await Promise.allSettled([this.save(), sendPulse(this.sources.store, { ...this.pulse(), gone })]);
  }

  /** One at a time. Those who come meanwhile share the next. */
  private save(): Promise<void> {
    const { store, reader, tally, logBook } = this.sources;
    this.nextSave ??= this.saving = this.saving.then(async () => {
      this.nextSave = undefined;
      this.totals.add(tally.take());
      await Promise.allSettled([this.totals.save(), logBook?.save(store, reader)]);
    });
    return this.nextSave;
  }

  private pulse(): Pulse {
    const { replica, tally, current } = this.sources;
    return { id: replica, running: tally.running(), ...current().vitals };
  }
}
