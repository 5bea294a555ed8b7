import { setTimeout as sleep } from 'node:timers/promises';
import type { AuditTrail } from '../access/audit.js';
import type { Quotas } from '../access/quotas.js';
import type { Settings } from '../config/settings.js';
import type { Agents } from '../core/agent.js';
import { GatewayError } from '../core/errors.js';
import type { Logger } from '../core/logger.js';
import type { Tracer } from '../core/tracing.js';
import type { Jobs } from '../store/jobs.js';
import type { Store } from '../store/store.js';
import { auditing } from './audit-facts.js';
import { Background } from './background.js';
import { Executor } from './executor.js';
import { Follower } from './follower.js';
import { RunReader } from './reader.js';
import { indexRuns } from './run-index.js';
import { Runs } from './runs.js';
import { Sessions } from './sessions.js';
import { Sweeper } from './sweeper.js';
import { Webhooks } from './webhooks.js';

export interface RuntimeParts {
  readonly store: Store;
  readonly jobs: Jobs;
  readonly agents: Agents;
  readonly tracer: Tracer;
  readonly logger: Logger;
  readonly settings: Pick<Settings['file'], 'sessions' | 'approvals' | 'background' | 'webhooks'>;
  /** The largest of any agent's model, in tokens. */
  readonly contextWindow: number;
  readonly audit: AuditTrail;
  /** Asked for each time, so that new settings can take over. */
  readonly quotas: () => Quotas;
  /** Applied to a tool's result before it is stored. */
  readonly maskResult?: (text: string) => string;
}

/** The parts that a reload replaces. Of the settings, it reads only the webhooks. */
export type Reloadable = Pick<RuntimeParts, 'agents' | 'settings' | 'contextWindow' | 'maskResult'>;

/** Generous, since the journal's JSON holds more than a model is sent. */
const journalSizePerToken = 16;
const historySizeFor = (contextWindow: number): number => Math.max(contextWindow, 128_000) * journalSizePerToken;

/** One replica's runs, put together. */
export class Runtime {
  readonly runs: Runs;
  readonly reader: RunReader;
  private readonly executor: Executor;
  private readonly follower: Follower;
  private readonly background: Background;
  private readonly webhooks: Webhooks;
  private readonly sweeper: Sweeper;
  private readonly swap: (parts: Reloadable) => void;

  constructor({
    store,
    jobs,
    agents,
    tracer,
    logger,
    settings,
    contextWindow,
    audit,
    quotas,
    maskResult,
  }: RuntimeParts) {
    const { ttl: ttlMs, lease: leaseMs } = settings.sessions;
    const webhooks = (this.webhooks = new Webhooks(settings.webhooks, store, logger));
    const observers = [indexRuns(ttlMs), webhooks.observer, auditing(audit)];
    const storing = { ttlMs, leaseMs, historySize: historySizeFor(contextWindow), observers };
    const sessions = new Sessions(store, storing);
    const waits = { approvalTtlMs: settings.approvals.ttl, backgroundWaitMs: settings.background.max_wait };
    const reader = (this.reader = new RunReader(store, audit));
    const executing = { sessions, agents, tracer, logger, maskResult, ...waits };
    const executor = (this.executor = new Executor(executing, leaseMs));
    const follower = (this.follower = new Follower(sessions, reader, executor));
    const background = (this.background = new Background(jobs, executor, settings.background));
    this.sweeper = new Sweeper(store, executor, background, webhooks, logger);
    const asking = { store, sessions, reader, executor, follower, background, agents, logger, quotas, keyTtlMs: ttlMs };
    this.runs = new Runs(asking);
    this.swap = (parts) => {
      asking.agents = executing.agents = parts.agents;
      executing.maskResult = parts.maskResult;
      storing.historySize = historySizeFor(parts.contextWindow);
      webhooks.configure(parts.settings.webhooks);
    };
  }

  /** An attempt at a run keeps the agents that it began with. Resolves when those now under way have ended. */
  async reload(parts: Reloadable): Promise<void> {
    this.swap(parts);
    await Promise.all([...this.executor['executions'].values()].map(({ outcome }) => outcome));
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
    await Promise.all([this.sweeper.stop(), this.background.stop()]);
    while (!(this.executor.idle && this.follower.idle) && Date.now() < deadline) await sleep(25);
    const handedOver = this.executor.handOver(error);
    this.follower.dismissAll(error);
    await handedOver;
    await this.webhooks.close();
  }
}
