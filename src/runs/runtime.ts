import { setTimeout as sleep } from 'node:timers/promises';
import type { AuditTrail } from '../access/audit.js';
import type { Quotas } from '../access/quotas.js';
import type { Settings } from '../config/settings.js';
import type { Agents } from '../core/agent.js';
import { GatewayError } from '../core/errors.js';
import type { Logger } from '../core/logger.js';
import type { Tracer } from '../core/tracing.js';
import type { MediaService } from '../media/media-service.js';
import type { SafeguardVitals, Vitals } from '../resilience/vitals.js';
import { Overload } from '../resilience/overload.js';
import type { Jobs } from '../store/jobs.js';
import type { Store, Task } from '../store/store.js';
import { auditing } from './commits/audit-facts.js';
import { Background } from './execution/background.js';
import { Executor } from './execution/executor.js';
import { Follower } from './asking/follower.js';
import { RunReader } from './views/reader.js';
import { indexRuns } from './commits/run-index.js';
import { Runs } from './runs.js';
import { Sessions } from './commits/sessions.js';
import { Sweeper } from './execution/sweeper.js';
import { Webhooks } from './commits/webhooks.js';

export interface RuntimeParts {
  readonly store: Store;
  readonly jobs: Jobs;
  readonly agents: Agents;
  readonly media: MediaService;
  readonly tracer: Tracer;
  readonly logger: Logger;
  readonly settings: Pick<Settings['file'], 'sessions' | 'approvals' | 'background' | 'webhooks'>;
  /** The largest of any agent's model, in tokens. */
  readonly contextWindow: number;
  readonly audit: AuditTrail;
  /** Asked for each time, so that new settings can take over. */
  readonly quotas: () => Quotas;
  /** Is offered each due task that has a payload. One that it does not take is a webhook's. */
  readonly takesTask?: (task: Task) => boolean;
  /** Applied to a tool's result before it is stored. */
  readonly maskResult?: (text: string) => string;
}

/** The parts that a reload replaces. Of the settings, it reads only the webhooks. */
export type Reloadable = Pick<RuntimeParts, 'agents' | 'media' | 'settings' | 'contextWindow' | 'maskResult'>;

/** Generous, since the journal's JSON holds more than a model is sent. */
const journalSizePerToken = 16;

/** One replica's runs, put together. */
export class Runtime {
  readonly runs: Runs;
  readonly reader: RunReader;
  private readonly executor: Executor;
  private readonly follower: Follower;
  private readonly background: Background;
  private readonly webhooks: Webhooks;
  private readonly sweeper: Sweeper;
  private readonly jobs: Jobs;
  private readonly overload = new Overload();
  private current: Reloadable;

  constructor(parts: RuntimeParts) {
    const { store, jobs, tracer, logger, settings, audit, quotas } = parts;
    const { ttl: ttlMs, lease: leaseMs } = settings.sessions;
    const current = (): Reloadable => this.current;
    const historySize = (): number => Math.max(current().contextWindow, 128_000) * journalSizePerToken;
    this.current = parts;
    this.jobs = jobs;
    const webhooks = (this.webhooks = new Webhooks(settings.webhooks, store, logger));
    const observers = [indexRuns(ttlMs, settings.approvals.ttl), webhooks.observer, auditing(audit)];
    const sessions = new Sessions(store, { ttlMs, leaseMs, historySize, observers });
    const waits = { approvalTtlMs: settings.approvals.ttl, backgroundWaitMs: settings.background.max_wait };
    const reader = (this.reader = new RunReader(store, audit));
    const executor = (this.executor = new Executor(
      { sessions, blobs: store, current, tracer, logger, ...waits },
      leaseMs,
    ));
    const follower = (this.follower = new Follower(sessions, reader, executor));
    const background = (this.background = new Background(jobs, executor, settings.background));
    const perform = (task: Required<Task>): void => {
      if (!parts.takesTask?.(task)) webhooks.deliver(task);
    };
    this.sweeper = new Sweeper(store, executor, background, perform, logger);
    this.runs = new Runs({
      store,
      sessions,
      reader,
      executor,
      follower,
      background,
      current,
      logger,
      quotas,
      overload: this.overload,
      keyTtlMs: ttlMs,
    });
  }

  /** An attempt at a run keeps the agents that it began with. Resolves when those now under way have ended. */
  reload(parts: Reloadable): Promise<void> {
    this.current = parts;
    this.webhooks.configure(parts.settings.webhooks);
    return this.executor.settled();
  }

  async vitals(): Promise<Omit<Vitals, keyof SafeguardVitals>> {
    const shared = Promise.all([this.jobs.waiting(), this.reader.countAllApprovals()]);
    const [backgroundQueued, pendingApprovals] = await shared.catch(() => []);
    return { runningRuns: this.executor.running, backgroundQueued, pendingApprovals };
  }

  start(): void {
    this.background.start();
    this.sweeper.start();
  }

  /** Takes no new work, lets runs finish for `timeoutMs`, and hands the rest to other replicas. */
  async drain(timeoutMs: number): Promise<void> {
    const deadline = Date.now() + timeoutMs;
    const message = 'This replica is shutting down. Retry with the same Idempotency-Key or session_id.';
    const error = (this.runs.closed = new GatewayError('shutting_down', message, { retryAfterMs: 1000 }));
    this.overload.close();
    await Promise.all([this.sweeper.stop(), this.background.stop()]);
    while (!(this.executor.idle && this.follower.idle) && Date.now() < deadline) await sleep(25);
    const handedOver = this.executor.handOver(error);
    this.follower.dismissAll(error);
    await handedOver;
    await this.webhooks.close();
  }
}
