import {
  Inject,
  Injectable,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
  type OnModuleDestroy,
  type OnModuleInit,
} from '@nestjs/common';
import { DiscoveryService } from '@nestjs/core';
import { AuditTrail } from './access/audit.js';
import { withBudgets } from './access/budgeted-models.js';
import { checkAccess } from './access/check.js';
import { type Credentials, credentialsOf } from './access/credentials.js';
import { Quotas } from './access/quotas.js';
import { discover } from './agents/discovery.js';
import { AgentRegistry } from './agents/registry.js';
import type { Settings } from './config/settings.js';
import type { Logger } from './core/logger.js';
import type { Tracer } from './core/tracing.js';
import { Models } from './models/models.js';
import {
  combineTracers,
  createLogger,
  createMask,
  type Mask,
  maskedLogger,
  maskedTracer,
  readTraceContext,
} from './observability/index.js';
import { type AgentGatewayOptions, optionsToken, settingsToken } from './options.js';
import { Attendance } from './runs/attendance.js';
import type { Query } from './runs/query.js';
import type { RunReader } from './runs/reader.js';
import { replyOf } from './runs/run-error.js';
import type { Runs } from './runs/runs.js';
import { Runtime } from './runs/runtime.js';
import type { RunView } from './runs/views.js';
import { openStore } from './store/open.js';
import type { Store } from './store/store.js';

interface Resource {
  close(): Promise<void>;
}

/** Puts the gateway together when the application starts, and takes it apart in the opposite order. */
@Injectable()
export class AgentGateway implements OnModuleInit, OnApplicationBootstrap, OnModuleDestroy, OnApplicationShutdown {
  readonly logger: Logger;
  readonly credentials: Credentials;
  /** For whatever operators are shown. */
  readonly mask: Mask;
  private started?: { agents: AgentRegistry; store: Store; runtime: Runtime; audit: AuditTrail; quotas: Quotas };
  private readonly resources: Resource[] = [];

  constructor(
    @Inject(optionsToken) private readonly options: AgentGatewayOptions,
    @Inject(settingsToken) private readonly settings: Settings,
    private readonly discovery: DiscoveryService,
  ) {
    this.mask = createMask(settings.file.masking);
    this.logger = maskedLogger(options.logger ?? createLogger(settings.logLevel), this.mask);
    const { ofRequest, ofToken } = credentialsOf(settings);
    this.credentials = { ofRequest: options.authenticate ?? ofRequest, ofToken };
  }

  get agents(): AgentRegistry {
    return this.parts.agents;
  }

  get runs(): Runs {
    return this.parts.runtime.runs;
  }

  get reader(): RunReader {
    return this.parts.runtime.reader;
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

  /** Throws while the store is unreachable, and once shutdown has begun. */
  async checkReady(): Promise<void> {
    if (this.runs.closed) throw this.runs.closed;
    await this.parts.store.ping();
  }

  async onModuleInit(): Promise<void> {
    try {
      await this.assemble();
    } catch (error) {
      await this.onApplicationShutdown();
      throw error;
    }
  }

  /** Recovered runs start only now, when the services that their tools use are ready. */
  onApplicationBootstrap(): void {
    this.parts.runtime.start();
  }

  async onModuleDestroy(): Promise<void> {
    await this.started?.runtime.drain(this.settings.shutdownTimeoutMs);
  }

  async onApplicationShutdown(): Promise<void> {
    for (const resource of this.resources.splice(0).reverse()) await resource.close();
  }

  private get parts(): NonNullable<AgentGateway['started']> {
    if (!this.started) throw new Error('The gateway has not started yet. Call app.init() or app.listen() first.');
    return this.started;
  }

  private async assemble(): Promise<void> {
    const { settings, options, logger, mask } = this;
    const discovered = discover(this.discovery);
    const models = this.own(
      new Models(settings.file.models, [...(options.models ?? []), ...discovered.models], logger),
    );
    const quotas = (): Quotas => this.parts.quotas;
    const budgeted = withBudgets(models, settings.file.models, quotas);
    const agents = this.own(await AgentRegistry.load(settings, discovered.agents, budgeted, logger));
    checkAccess(settings, agents.list());
    const tracers = [...(options.tracers ?? []), ...(await this.exporters())].map((one) => maskedTracer(one, mask));
    const tracer = combineTracers(tracers, logger);
    const { store, jobs } = await openStore(settings.store, logger);
    this.resources.push(store, jobs);
    const contextWindow = Math.max(...agents.list().map(({ model }) => model.contextWindow));
    const { file } = settings;
    const audit = new AuditTrail(store, file.audit.ttl, mask);
    const access = { audit, quotas, maskResult: file.masking.tool_results ? mask : undefined };
    const runtime = new Runtime({ store, jobs, agents, tracer, logger, settings: file, contextWindow, ...access });
    this.started = { agents, store, runtime, audit, quotas: new Quotas(file.limits, store) };
  }

  private async exporters(): Promise<Tracer[]> {
    if (!this.settings.telemetry.enabled) return [];
    const { startOpenTelemetry } = await import('./observability/open-telemetry.js');
    const tracer = await startOpenTelemetry(this.logger);
    this.own({ close: () => tracer.shutdown() });
    return [tracer];
  }

  private own<Owned extends Resource>(resource: Owned): Owned {
    this.resources.push(resource);
    return resource;
  }
}
