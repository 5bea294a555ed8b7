import type { Server } from 'node:net';
import { AuditTrail } from '../access/audit.js';
import type { Credentials } from '../access/credentials.js';
import { Quotas } from '../access/quotas.js';
import type { Discovered } from '../agents/discovery.js';
import { hasCredentials, type Settings } from '../config/settings.js';
import type { Tracer } from '../core/tracing.js';
import { Evaluations } from '../evaluation/evaluations.js';
import type { Services } from '../evaluation/services.js';
import { Insights } from '../insights/insights.js';
import { Tally } from '../insights/tally.js';
import type { EngineParts } from '../knowledge/engine.js';
import { KnowledgeHost } from '../knowledge/host.js';
import type { Nacos } from '../nacos/nacos.js';
import { combineTracers, maskedTracer, openDestinations } from '../observability/index.js';
import type { AgentGatewayOptions } from '../options.js';
import type { Consumer } from '../protocols/amqp/consumer.js';
import { type Reloadable, Runtime } from '../runs/runtime.js';
import { openStore } from '../store/open.js';
import type { Store } from '../store/store.js';
import { Generation, type Supplies } from './generation.js';
import type { Instruments } from './instruments.js';
import { Reloader } from './reloader.js';

interface Resource {
  close(): Promise<void>;
}

export interface Parts {
  readonly store: Store;
  readonly tracer: Tracer;
  readonly audit: AuditTrail;
  readonly runtime: Runtime;
  readonly evaluations: Evaluations;
  readonly insights: Insights;
  readonly reloader: Reloader;
  /** A reload replaces these two. */
  readonly generation: Generation;
  readonly quotas: Quotas;
}

/** Puts one replica's parts together, and takes them apart in the opposite order. */
export class Assembly {
  private opened?: Parts;
  private consumer?: Consumer;
  private nacos?: Nacos;
  private readonly knowledge: KnowledgeHost;
  private readonly resources: Resource[] = [];
  private readonly quotas = (): Quotas => this.parts.quotas;

  constructor(
    private readonly settings: Settings,
    private readonly options: AgentGatewayOptions,
    private readonly instruments: Instruments,
  ) {
    this.knowledge = new KnowledgeHost(settings.knowledge, (): EngineParts => {
      const { store, tracer } = this.parts;
      const current: EngineParts['current'] = () => this.parts.generation.knowledge;
      return { store, tracer, logger: instruments.logger, quotas: this.quotas, current };
    });
  }

  get parts(): Parts {
    if (!this.opened) throw new Error('The gateway has not started yet. Call app.init() or app.listen() first.');
    return this.opened;
  }

  get credentials(): Credentials {
    const { credentials } = this.parts.generation;
    const { authenticate } = this.options;
    return authenticate ? { ...credentials, ofRequest: authenticate } : credentials;
  }

  /** The configuration is built first, so that a mistake in it leaves the store untouched. */
  async open(discovered: Discovered, gateway: Services['gateway']): Promise<void> {
    const { settings, quotas } = this;
    const { logger, unmaskedLogger, mask, replica, logBook } = this.instruments;
    const supplies = await this.openSupplies(discovered);
    const generation = await Generation.build(settings, supplies);
    const reloader = this.own(
      new Reloader(generation, {
        supplies,
        unmaskedLogger,
        record: (fact) => this.parts.audit.record(fact),
        adopt: (next) => this.adopt(next),
      }),
    );
    const tally = new Tally();
    const tracer = await this.openTracer(tally);
    const { store, jobs } = await openStore(settings.store, logger);
    this.resources.push(store, jobs, { close: async () => this.opened?.quotas.close() });

    const { audit: auditing, sessions, limits } = settings.file;
    const audit = new AuditTrail(store, auditing.ttl, mask);
    const evaluations = new Evaluations({ gateway, store, tracer, logger, mask, leaseMs: sessions.lease });
    const lasting = { store, jobs, tracer, logger, audit, quotas, takesTask: evaluations.takesTask };
    const runtime = new Runtime({ ...lasting, ...this.reloadableOf(generation) });
    const current = (): Generation => this.opened?.generation ?? generation;
    const insights = this.own(new Insights({ store, reader: runtime.reader, mask, replica, tally, logBook, current }));
    const parts = { store, tracer, audit, runtime, evaluations, insights, reloader, generation };
    this.opened = { ...parts, quotas: new Quotas(limits, store) };
    this.own(this.knowledge);
    if (generation.knowledge.needed) await generation.knowledge.service();
  }

  /** Takes up recovered runs, background jobs and tasks from RabbitMQ. */
  async start(server?: Server): Promise<void> {
    if (this.settings.role === 'knowledge') return;
    this.parts.runtime.start();
    await this.consumeTasks();
    this.nacos?.registerOnceListening(server);
  }

  async drain(): Promise<void> {
    if (this.nacos) await this.nacos.deregister();
    this.consumer?.stop();
    await this.opened?.evaluations.handOver();
    await this.opened?.runtime.drain(this.settings.shutdownTimeoutMs);
    await this.knowledge.drain();
  }

  async close(): Promise<void> {
    for (const resource of this.resources.splice(0).reverse()) await resource.close();
  }

  private async openSupplies({ agents, models, retrievers }: Discovered): Promise<Supplies> {
    const { logger } = this.instruments;
    const { nacos } = this.settings.file;
    if (nacos) this.nacos = this.own(new (await import('../nacos/nacos.js')).Nacos(nacos, logger));
    return {
      logger,
      agents,
      retrievers,
      models: [...(this.options.models ?? []), ...models],
      quotas: this.quotas,
      nacos: this.nacos,
      openKnowledge: this.knowledge.open,
    };
  }

  private async openTracer(tally: Tally): Promise<Tracer> {
    const { metrics, logger, mask } = this.instruments;
    const destinations = (await openDestinations(this.settings, metrics, logger)).map((one) => this.own(one));
    const tracers = [...(this.options.tracers ?? []), ...destinations].map((one) => maskedTracer(one, mask));
    return combineTracers([metrics, tally, ...tracers], logger, mask);
  }

  private async consumeTasks(): Promise<void> {
    const { rabbitmq, sessions } = this.settings.file;
    if (!rabbitmq) return;
    const { Consumer } = await import('../protocols/amqp/consumer.js');
    this.consumer = new Consumer({
      settings: rabbitmq,
      runs: this.parts.runtime.runs,
      store: this.parts.store,
      logger: this.instruments.logger,
      credentials: () => this.credentials,
      guarded: () => this.options.authenticate !== undefined || hasCredentials(this.parts.generation.settings),
      keyTtlMs: sessions.ttl,
    });
    await this.own(this.consumer).start();
  }

  private async adopt(generation: Generation): Promise<void> {
    const { parts } = this;
    this.instruments.reload(generation.settings);
    this.opened = { ...parts, generation, quotas: new Quotas(generation.settings.file.limits, parts.store) };
    await Promise.all([parts.runtime.reload(this.reloadableOf(generation)), this.knowledge.reloaded()]);
  }

  private reloadableOf({ agents, media, contextWindow, settings: { file } }: Generation): Reloadable {
    const maskResult = file.masking.tool_results ? this.instruments.mask : undefined;
    return { agents, media, contextWindow, settings: file, maskResult };
  }

  private own<Owned extends Resource>(resource: Owned): Owned {
    this.resources.push(resource);
    return resource;
  }
}
