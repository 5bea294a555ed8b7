import type { Server } from 'node:net';
import {
  Inject,
  Injectable,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { DiscoveryService, HttpAdapterHost } from '@nestjs/core';
import type { AuditTrail } from './access/audit.js';
import type { Credentials } from './access/credentials.js';
import { discover } from './agents/discovery.js';
import type { AgentRegistry } from './agents/registry.js';
import { Assembly, type Parts } from './assembly/assembly.js';
import type { Generation } from './assembly/generation.js';
import { Instruments } from './assembly/instruments.js';
import type { ReloadSource } from './assembly/reloader.js';
import { loadSettings, type Settings } from './config/settings.js';
import type { Logger } from './core/logger.js';
import type { Evaluations } from './evaluation/evaluations.js';
import type { Insights } from './insights/insights.js';
import { memoriesIn } from './knowledge/memories.js';
import { type Mask, type Metrics, readTraceContext } from './observability/index.js';
import { type AgentGatewayOptions, optionsToken, settingsToken } from './options.js';
import type { Vitals } from './resilience/vitals.js';
import { Attendance } from './runs/asking/attendance.js';
import type { Query } from './runs/asking/query.js';
import { replyOf } from './runs/asking/run-error.js';
import type { Runs } from './runs/runs.js';
import { UserData } from './runs/user-data.js';
import type { RunReader } from './runs/views/reader.js';
import type { RunView } from './runs/views/run.js';

/** What controllers and the application's own code use of the gateway. It starts and stops with the application. */
@Injectable()
export class AgentGateway implements OnModuleInit, OnApplicationBootstrap, OnApplicationShutdown {
  readonly logger: Logger;
  readonly metrics: Metrics;
  /** For whatever operators are shown. It follows the configuration through reloads. */
  readonly mask: Mask;
  private readonly assembly: Assembly;

  constructor(
    @Inject(optionsToken) private readonly options: AgentGatewayOptions,
    @Inject(settingsToken) readonly settings: Settings,
    private readonly discovery: DiscoveryService,
    private readonly http: HttpAdapterHost,
  ) {
    const instruments = new Instruments(settings, options.logger);
    this.logger = instruments.logger;
    this.metrics = instruments.metrics;
    this.mask = instruments.mask;
    this.assembly = new Assembly(settings, options, instruments);
  }

  get credentials(): Credentials {
    return this.assembly.credentials;
  }

  /** Those of the latest configuration. */
  get agents(): AgentRegistry {
    return this.parts.generation.agents;
  }

  get media(): Pick<Generation['media'], 'settings' | 'uploads' | 'transfers'> {
    return this.parts.generation.media;
  }

  get knowledge(): Generation['knowledge'] {
    return this.parts.generation.knowledge;
  }

  get runs(): Runs {
    return this.parts.runtime.runs;
  }

  get userData(): UserData {
    return new UserData(this.parts.store, this.runs, memoriesIn(this.knowledge), this.audit);
  }

  get evaluations(): Evaluations {
    return this.parts.evaluations;
  }

  get reader(): RunReader {
    return this.parts.runtime.reader;
  }

  get insights(): Insights {
    return this.parts.insights;
  }

  get quotas(): Pick<Parts['quotas'], 'check' | 'spend'> {
    return this.parts.quotas;
  }

  get audit(): Pick<AuditTrail, 'record'> {
    return this.parts.audit;
  }

  /** Asks from the application's own code, as `POST /agent/query` does. Throws a `RunError` when the run fails. */
  async query(query: Omit<Query, 'tenant'> & { tenant?: string; traceparent?: string }): Promise<RunView> {
    const trace = readTraceContext(query.traceparent, undefined);
    const attendance = new Attendance({ trace, waitMs: query.background ? 0 : undefined });
    return replyOf(await this.runs.ask({ ...query, tenant: query.tenant ?? 'default' }, attendance));
  }

  /** Reads the configuration again and puts it to use at once. Throws when it is refused, and keeps the earlier one. */
  reload(source?: ReloadSource): Promise<void> {
    const { config, env } = this.options;
    return this.parts.reloader.reload(source ?? { read: () => loadSettings({ config, env, requireModel: false }) });
  }

  /** This replica's breakers, queues and runs, and what waits across all replicas. */
  async vitals(): Promise<Vitals> {
    return { ...(await this.parts.runtime.vitals()), ...this.parts.generation.vitals };
  }

  /** Throws while the store is unreachable, and once shutdown has begun. */
  async checkReady(): Promise<void> {
    if (this.runs.closed) throw this.runs.closed;
    await this.parts.store.ping();
  }

  async onModuleInit(): Promise<void> {
    try {
      await this.assembly.open(discover(this.discovery), this);
    } catch (error) {
      await this.assembly.close();
      throw error;
    }
  }

  /** Recovered runs start only now, when the services that their tools use are ready. */
  onApplicationBootstrap(): Promise<void> {
    // An application context has no adapter.
    const adapter = this.http.httpAdapter as HttpAdapterHost['httpAdapter'] | undefined;
    return this.assembly.start(adapter?.getHttpServer() as Server | undefined);
  }

  /** The first step of closing the application: takes no new work, and lets runs finish or hands them over. */
  drain(): Promise<void> {
    return this.assembly.drain();
  }

  onApplicationShutdown(): Promise<void> {
    return this.assembly.close();
  }

  private get parts(): Parts {
    return this.assembly.parts;
  }
}
