import { Problems, suggest } from '../config/problems.js';
import type { Settings } from '../config/settings.js';
import type { RunnableAgent } from '../core/agent.js';
import type { Logger } from '../core/logger.js';
import type { Embedder } from '../core/model.js';
import type { Knowledge } from '../knowledge/knowledge.js';
import type { Nacos } from '../nacos/nacos.js';
import type { Transcriber } from '../tools/media/transcriber.js';
import type { SourceReport } from '../tools/sources/source.js';
import { stateTools } from '../tools/state-tools.js';
import { Toolbox } from '../tools/toolbox.js';
import { buildAgent, isTool, type Models, type Supplies } from './builder.js';
import { checkNesting, checkPrices } from './collaboration.js';
import type { DiscoveredAgent, DiscoveredRetriever } from './definition.js';
import { type Draft, draftFromClass, draftFromFile } from './drafts.js';
import { ownRetrievers } from './knowledge.js';

const assistant: DiscoveredAgent = {
  name: 'assistant',
  className: 'assistant',
  definition: { description: 'A general assistant without tools.', instructions: 'You are a helpful assistant.' },
};

function draftAll(settings: Settings, discovered: readonly DiscoveredAgent[], problems: Problems): Draft[] {
  const entries = Object.entries(settings.file.agents);
  const classes = settings.hasFile || discovered.length || settings.role !== 'gateway' ? discovered : [assistant];
  if (!entries.length && !classes.length && settings.role === 'gateway') {
    const fix = 'Add one with its instructions, or list an @Agent class among the providers of a module';
    problems.add(settings.locate(['agents']), `There is no agent. ${fix}`);
  }
  for (const { name, className } of classes) {
    if (!Object.hasOwn(settings.file.agents, name)) continue;
    problems.add(settings.locate(['agents', name]), `The class ${className} has the same name. Rename one of them`);
  }
  return [
    ...entries.map(([name, entry]) => draftFromFile(name, entry, settings)),
    ...classes.flatMap((agent) => draftFromClass(agent, problems) ?? []),
  ];
}

function checkFallbacks({ file, locate }: Settings, { names }: Models, problems: Problems): void {
  for (const [model, { fallback }] of Object.entries(file.models)) {
    for (const [index, name] of fallback.entries()) {
      if (names.includes(name)) continue;
      problems.add(
        locate(['models', model, 'fallback', index]),
        `There is no model "${name}". ${suggest(name, names)}`,
      );
    }
  }
}

interface LoadOptions {
  readonly offline?: boolean;
  readonly nacos?: Nacos;
  readonly earlier?: AgentRegistry;
  readonly knowledge?: Knowledge;
  readonly retrievers?: readonly DiscoveredRetriever[];
}

/** Every agent, from gateway.yaml and from classes. Once loaded, only the tools of sources change. */
export class AgentRegistry {
  private readonly agents: ReadonlyMap<string, RunnableAgent>;
  private readonly defaultAgent?: RunnableAgent;

  private constructor(
    agents: readonly RunnableAgent[],
    /** What its agents were built from. */
    readonly supplies: Supplies,
    /** The tool that `media.transcribe` names. */
    readonly transcriber?: Transcriber,
  ) {
    this.agents = new Map(agents.map((agent) => [agent.name, agent]));
    this.defaultAgent = agents.find((agent) => !agent.internal);
  }

  /**
   * Throws one `ConfigurationError` that lists every dangling name and unusable tool. When `offline`, only the tool
   * sources that are local files are loaded.
   */
  static async load(
    settings: Settings,
    discovered: readonly DiscoveredAgent[],
    models: Models,
    logger: Logger,
    { offline = false, nacos, earlier, knowledge, retrievers = [] }: LoadOptions = {},
  ): Promise<AgentRegistry> {
    const problems = new Problems();
    checkFallbacks(settings, models, problems);
    const toolbox = await Toolbox.load(settings, problems, logger, nacos);
    const { transcribe } = settings.file.media;
    if (transcribe && !toolbox.transcriber(transcribe))
      problems.add(settings.locate(['media', 'transcribe']), `There is no speech_to_text tool named "${transcribe}"`);
    const drafts = draftAll(settings, discovered, problems);
    const codeTools = [...new Set([...stateTools, ...drafts.flatMap(({ tools }) => tools.filter(isTool))])];
    const delegates = drafts.filter(({ name }) => drafts.some(({ tools }) => tools.includes(name)));
    if (earlier) await toolbox.sources.inherit(earlier.supplies.toolbox.sources);
    await toolbox.connect(
      [...codeTools, ...delegates].map(({ name }) => name),
      offline,
    );
    const supplies = {
      settings,
      models,
      toolbox,
      library: { knowledge, retrievers: ownRetrievers(settings, toolbox, retrievers, problems), logger },
      codeTools,
      drafts,
      agentNames: drafts.map(({ name }) => name),
      problems,
    };
    checkNesting(drafts, problems);
    checkPrices(drafts, settings.file.models, models.names[0], problems);
    const agents: RunnableAgent[] = [];
    for (const draft of drafts)
      agents.push(...[await buildAgent(draft, supplies)].filter((agent) => agent !== undefined));
    if (problems.count) {
      await toolbox.close();
      throw problems.toError();
    }

    const unused = toolbox.names.filter(
      (name) =>
        name !== transcribe && !toolbox.sources.isSelected(name) && !drafts.some(({ tools }) => tools.includes(name)),
    );
    if (unused.length) logger.warn({ tools: unused }, 'No agent lists these tools');
    return new AgentRegistry(agents, supplies, transcribe ? toolbox.transcriber(transcribe) : undefined);
  }

  /** By name, also an internal agent. Without a name, the first agent that is not internal. */
  find(name?: string): RunnableAgent | undefined {
    return name === undefined ? this.defaultAgent : this.agents.get(name);
  }

  embedder(model: string): Embedder | undefined {
    return this.supplies.models.embedder?.(model);
  }

  /** The file's agents in its order, then the classes'. Internal agents are included. */
  list(): RunnableAgent[] {
    return [...this.agents.values()];
  }

  get toolBreakers(): Toolbox['breakers'] {
    return this.supplies.toolbox.breakers;
  }

  /** What each OpenAPI and MCP source gave, once every load that is under way has ended. */
  sources(): Promise<SourceReport[]> {
    return this.supplies.toolbox.sources.reports();
  }

  /** Closes the tools' connections and cuts off calls in flight, so drain first. */
  close(): Promise<void> {
    return this.supplies.toolbox.close();
  }
}
