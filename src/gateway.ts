import type { Server } from 'node:net';
import {
  Inject,
  Injectable,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { DiscoveryService, HttpAdapterHost } from '@nestjs/core';
import { AuditTrail } from './access/audit.js';
import type { Credentials } from './access/credentials.js';
import { Quotas } from './access/quotas.js';
import { discover } from './agents/discovery.js';
import type { AgentRegistry } from './agents/registry.js';
import { hasCredentials, loadSettings, type Settings } from './config/settings.js';
import type { Logger } from './core/logger.js';
import { Evaluations } from './evaluation/evaluations.js';
import { Generation } from './assembly/generation.js';
import { Insights, newReplicaId } from './insights/insights.js';
import { LogBook } from './insights/log-book.js';
import { Tally } from './insights/tally.js';
import type { EngineParts } from './knowledge/engine.js';
import { KnowledgeHost } from './knowledge/host.js';
import { memoriesIn } from './knowledge/memories.js';
import type { Nacos } from './nacos/nacos.js';
import {
  combineTracers,
  createLogger,
  createMask,
  type Mask,
  maskedLogger,
  maskedTracer,
  Metrics,
  openDestinations,
  readTraceContext,
} from './observability/index.js';
import { type AgentGatewayOptions, optionsToken, settingsToken } from './options.js';
import type { Consumer } from './protocols/amqp/consumer.js';
import { Reloader, type ReloadSource } from './assembly/reloader.js';
import type { Vitals } from './resilience/vitals.js';
import { Attendance } from './runs/asking/attendance.js';
import type { Query } from './runs/asking/query.js';
import type { RunReader } from './runs/views/reader.js';
import { replyOf } from './runs/asking/run-error.js';
import type { Runs } from './runs/runs.js';
import { type Reloadable, Runtime } from './runs/runtime.js';
import { UserData } from './runs/user-data.js';
import type { RunView } from './runs/views/run.js';
import { openStore } from './store/open.js';
import type { Store } from './store/store.js';

interface Resource {
  close(): Promise<void>;
}

interface Parts {
  readonly store: Store;
  readonly runtime: Runtime;
  readonly evaluations: Evaluations;
  readonly audit: AuditTrail;
  readonly reloader: Reloader;
  readonly generation: Generation;
  readonly quotas: Quotas;
  readonly insights: Insights;
}

function reloadableOf({ agents, media, contextWindow, settings: { file } }: Generation, mask: Mask): Reloadable {
  return { agents, media, contextWindow, settings: file, maskResult: file.masking.tool_results ? mask : undefined };
}

/** Puts the gateway together when the application starts, and takes it apart in the opposite order. */
@Injectable()
export class AgentGateway implements OnModuleInit, OnApplicationBootstrap, OnApplicationShutdown {
  readonly logger: Logger;
  readonly metrics = new Metrics();
  /** For whatever operators are shown. It follows the configuration through reloads. */
  readonly mask: Mask = (value) => this.currentMask(value);
  private currentMask: Mask;
  private readonly unmaskedLogger: Logger;
  private readonly replica = newReplicaId();
  private readonly logBook?: LogBook;
  private started?: Parts;
  private consumer?: Consumer;
  private nacos?: Nacos;
  private knowledgeHost?: KnowledgeHost;
  private readonly resources: Resource[] = [];

  constructor(
    @Inject(optionsToken) private readonly options: AgentGatewayOptions,
    @Inject(settingsToken) readonly settings: Settings,
    private readonly discovery: DiscoveryService,
    private readonly http: HttpAdapterHost,
  ) {
    this.currentMask = createMask(settings.file.masking);
    this.unmaskedLogger = options.logger ?? createLogger(settings.logLevel);
    const logger = maskedLogger(this.unmaskedLogger, this.mask);
    if (settings.file.studio) this.logBook = new LogBook(this.replica, this.mask);
    this.logger = this.logBook?.around(logger) ?? logger;
  }

  get credentials(): Credentials {
    const { credentials } = this.parts.generation;
    const { authenticate } = this.options;
    return authenticate ? { ...credentials, ofRequest: authenticate } : credentials;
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
      await this.assemble();
    } catch (error) {
      await this.onApplicationShutdown();
      throw error;
    }
  }

  /** Recovered runs start only now, when the services that their tools use are ready. */
  async onApplicationBootstrap(): Promise<void> {
    if (this.settings.role === 'knowledge') return;
    this.parts.runtime.start();
    await this.consumeTasks();
    // An application context has no adapter.
    const adapter = this.http.httpAdapter as HttpAdapterHost['httpAdapter'] | undefined;
    this.nacos?.registerOnceListening(adapter?.getHttpServer() as Server | undefined);
  }

  /** The first step of closing the application: takes no new work, and lets runs finish or hands them over. */
  async drain(): Promise<void> {
    if (this.nacos) await this.nacos.deregister();
    this.consumer?.stop();
    await this.started?.evaluations.handOver();
    await this.started?.runtime.drain(this.settings.shutdownTimeoutMs);
    await this.knowledgeHost?.drain();
  }

  async onApplicationShutdown(): Promise<void> {
    for (const resource of this.resources.splice(0).reverse()) await resource.close();
  }

  private get parts(): Parts {
    if (!this.started) throw new Error('The gateway has not started yet. Call app.init() or app.listen() first.');
    return this.started;
  }

  private async assemble(): Promise<void> {
    const { settings, options, logger, unmaskedLogger, mask } = this;
    const { agents, models, retrievers } = discover(this.discovery);
    const quotas = (): Quotas => this.parts.quotas;
    const nacos = await this.openNacos();
    const knowledgeParts = (): EngineParts => ({ store, logger, tracer, quotas, current: () => this.knowledge });
    const host = (this.knowledgeHost = new KnowledgeHost(settings.knowledge, knowledgeParts));
    const supplies = {
      logger,
      quotas,
      nacos,
      openKnowledge: host.open,
      agents,
      retrievers,
      models: [...(options.models ?? []), ...models],
    };
    const generation = await Generation.build(settings, supplies);
    const reloader = this.own(
      new Reloader(generation, {
        supplies,
        unmaskedLogger,
        record: (fact) => this.audit.record(fact),
        adopt: (next) => this.adopt(next),
      }),
    );
    const destinations = (await openDestinations(settings, this.metrics, logger)).map((one) => this.own(one));
    const tracers = [...(options.tracers ?? []), ...destinations].map((one) => maskedTracer(one, mask));
    const tally = new Tally();
    const tracer = combineTracers([this.metrics, tally, ...tracers], logger, mask);
    const { store, jobs } = await openStore(settings.store, logger);
    this.resources.push(store, jobs, { close: async () => this.started?.quotas.close() });
    const audit = new AuditTrail(store, settings.file.audit.ttl, mask);
    const leaseMs = settings.file.sessions.lease;
    const evaluations = new Evaluations({ gateway: this, store, tracer, logger, mask, leaseMs });
    const shared = { store, jobs, tracer, logger, audit, quotas, takesTask: evaluations.takesTask };
    const runtime = new Runtime({ ...shared, ...reloadableOf(generation, mask) });
    const { replica, logBook } = this;
    const current = (): Generation => this.started?.generation ?? generation;
    const insights = this.own(new Insights({ store, reader: runtime.reader, mask, replica, tally, logBook, current }));
    const parts = { store, runtime, audit, reloader, generation, insights };
    this.started = { ...parts, evaluations, quotas: new Quotas(settings.file.limits, store) };
    this.own(host);
    if (generation.knowledge.needed) await generation.knowledge.service();
  }

  private async adopt(generation: Generation): Promise<void> {
    const { parts } = this;
    const { limits, masking } = generation.settings.file;
    this.currentMask = createMask(masking);
    this.started = { ...parts, generation, quotas: new Quotas(limits, parts.store) };
    await Promise.all([parts.runtime.reload(reloadableOf(generation, this.mask)), this.knowledgeHost?.reloaded()]);
  }

  private async consumeTasks(): Promise<void> {
    const { rabbitmq, sessions } = this.settings.file;
    if (!rabbitmq) return;
    const { Consumer } = await import('./protocols/amqp/consumer.js');
    this.consumer = new Consumer({
      settings: rabbitmq,
      runs: this.runs,
      store: this.parts.store,
      logger: this.logger,
      credentials: () => this.credentials,
      guarded: () => this.options.authenticate !== undefined || hasCredentials(this.parts.generation.settings),
      keyTtlMs: sessions.ttl,
    });
    await this.own(this.consumer).start();
  }

  private async openNacos(): Promise<Nacos | undefined> {
    const settings = this.settings.file.nacos;
    if (!settings) return undefined;
    const { Nacos } = await import('./nacos/nacos.js');
    return (this.nacos = this.own(new Nacos(settings, this.logger)));
  }

  private own<Owned extends Resource>(resource: Owned): Owned {
    this.resources.push(resource);
    return resource;
  }
}
