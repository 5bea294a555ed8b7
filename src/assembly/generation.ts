import { isDeepStrictEqual } from 'node:util';
import { withBudgets } from '../access/budgeted-models.js';
import { checkAccess } from '../access/check.js';
import { type Credentials, credentialsOf } from '../access/credentials.js';
import type { Quotas } from '../access/quotas.js';
import type { DiscoveredAgent, DiscoveredRetriever } from '../agents/definition.js';
import { AgentRegistry } from '../agents/registry.js';
import type { Settings } from '../config/settings.js';
import type { Logger } from '../core/logger.js';
import type { Model } from '../core/model.js';
import { Knowledge, type OpenService } from '../knowledge/knowledge.js';
import { MediaService } from '../media/media-service.js';
import { Models } from '../models/models.js';
import type { Nacos } from '../nacos/nacos.js';
import type { SafeguardVitals } from '../resilience/vitals.js';

/** What stays the same through every reload. */
export interface Supplies {
  readonly logger: Logger;
  readonly quotas: () => Quotas;
  /** Those that are defined in code. */
  readonly models?: readonly Model[];
  readonly agents?: readonly DiscoveredAgent[];
  readonly retrievers?: readonly DiscoveredRetriever[];
  /** Reaches no remote tool source, and starts no MCP server. */
  readonly offline?: boolean;
  readonly nacos?: Nacos;
  /** Absent during a check. */
  readonly openKnowledge?: OpenService;
}

const modelsIn = ({ file }: Settings): unknown => Object.entries(file.models);
const accessIn = ({ apiKey, allowedHosts, file }: Settings): unknown => [apiKey, allowedHosts, file.auth];

/** The models, tools, agents and credentials of one reading of the configuration. It needs no store. */
export class Generation {
  /** The largest of any agent's model, in tokens. */
  readonly contextWindow: number;
  readonly media: MediaService;

  private constructor(
    readonly settings: Settings,
    readonly agents: AgentRegistry,
    readonly credentials: Credentials,
    readonly knowledge: Knowledge,
    private readonly models: Models,
  ) {
    this.contextWindow = Math.max(...agents.list().map(({ model }) => model.contextWindow));
    this.media = new MediaService(settings, agents.transcriber);
  }

  /** Shares with `earlier` what has not changed: the models' breakers and queues, and the keys fetched for JWTs. */
  static async build(settings: Settings, supplies: Supplies, earlier?: Generation): Promise<Generation> {
    const { logger, quotas, offline, nacos } = supplies;
    const unchanged = (part: (settings: Settings) => unknown): Generation | undefined =>
      earlier && isDeepStrictEqual(part(earlier.settings), part(settings)) ? earlier : undefined;
    const models = unchanged(modelsIn)?.models ?? new Models(settings.file.models, supplies.models ?? [], logger);
    let agents: AgentRegistry | undefined;
    try {
      const budgeted = withBudgets(models, settings.file.models, quotas);
      const knowledge = new Knowledge(settings, budgeted, supplies.openKnowledge);
      const options = { offline, nacos, knowledge, retrievers: supplies.retrievers, earlier: earlier?.agents };
      agents = await AgentRegistry.load(settings, supplies.agents ?? [], budgeted, logger, options);
      checkAccess(settings, agents.list());
      // A reload is refused if it needs an index that cannot be opened.
      if (earlier && knowledge.needed) await knowledge.service();
      const credentials = unchanged(accessIn)?.credentials ?? credentialsOf(settings);
      return new Generation(settings, agents, credentials, knowledge, models);
    } catch (error) {
      await agents?.close();
      if (models !== earlier?.models) await models.close();
      throw error;
    }
  }

  get vitals(): SafeguardVitals {
    const { safeguards } = this.models;
    const breakers = [...safeguards.map(({ breaker }) => breaker), ...this.agents.toolBreakers];
    return { breakers: breakers.map(({ vitals }) => vitals), queues: safeguards.map(({ queue }) => queue.vitals) };
  }

  /** Cuts off calls in flight, but spares what `survivor` shares. */
  async close(survivor?: Generation): Promise<void> {
    await this.agents.close();
    await this.media.close();
    if (this.models !== survivor?.models) await this.models.close();
  }
}
