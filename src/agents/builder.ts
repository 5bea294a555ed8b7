import { check } from '../config/check.js';
import { type Path, type Problems, suggest } from '../config/problems.js';
import type { Settings } from '../config/settings.js';
import { askUserName, toolName } from '../config/tool-schema.js';
import type { RunnableAgent } from '../core/agent.js';
import { isObject } from '../core/json.js';
import type { Embedder, Model } from '../core/model.js';
import type { Tool } from '../core/tool.js';
import { keywordProblems, schemaProblem } from '../output/output-format.js';
import { Place } from '../tools/place.js';
import { suggestAmong } from '../tools/sources/names.js';
import type { Selection } from '../tools/sources/sources.js';
import type { Toolbox } from '../tools/toolbox.js';
import type { Draft } from './drafts.js';
import { instructionsOf } from './instructions.js';
import { knowledgeOf, type Library } from './knowledge.js';
import { tiersOf } from './tiers.js';
import { customOf } from './workflows.js';

const timeoutMs = 60_000;
const workflowTimeoutMs = 600_000;

export interface Models {
  get(name: string): Model | undefined;
  embedder?(name: string): Embedder | undefined;
  /** The first is the default. */
  readonly names: readonly string[];
}

export interface Supplies {
  readonly settings: Settings;
  readonly models: Models;
  readonly toolbox: Toolbox;
  readonly library: Library;
  /** The tools of all `@Agent` classes, which other agents may list by name. */
  readonly codeTools: readonly Tool[];
  readonly agentNames: readonly string[];
  readonly drafts: readonly Draft[];
  readonly problems: Problems;
  /** The agent is only checked and will never run, so no module is loaded and no source takes note of it. */
  readonly trial?: boolean;
}

export function isTool(value: unknown): value is Tool {
  return isObject(value) && typeof value.prepare === 'function' && typeof value.run === 'function';
}

function modelOf(
  { options, locate }: Draft,
  { models, problems }: Supplies,
  name = options.model ?? models.names[0],
  path: Path = ['model'],
): Model | undefined {
  if (name === undefined) {
    const fix = 'Set the OPENAI_* variables, list one under "models" in gateway.yaml, or add a @ModelProvider()';
    problems.add(locate(['model']), `No model is configured. ${fix}`);
    return undefined;
  }
  const model = models.get(name);
  if (!model) problems.add(locate(path), `There is no model "${name}". ${suggest(name, models.names)}`);
  return model;
}

function lookUp(
  entry: unknown,
  { toolbox, codeTools, agentNames, trial }: Supplies,
  report: (message: string) => void,
): readonly (Tool | Selection)[] {
  if (isTool(entry)) {
    check(toolName, entry.name, (_path, message) => report(message));
    return [entry];
  }
  if (typeof entry !== 'string') {
    report('Give a tool made with defineTool(), or the name of one in gateway.yaml');
    return [];
  }
  const configured = toolbox.get(entry);
  if (configured) return configured;
  if (!toolbox.names.includes(entry)) {
    const found = codeTools.filter(({ name }) => name === entry);
    if (found.length || agentNames.includes(entry)) return found;
  }
  const selection = toolbox.sources.select(entry, report, trial);
  if (selection) return selection;
  const names = [...toolbox.names, ...toolbox.sources.toolNames, ...codeTools.map(({ name }) => name)];
  report(`There is no tool "${entry}". ${suggestAmong(entry, [...names, askUserName, ...agentNames])}`);
  return [];
}

function entriesOf({ tools, locate }: Draft, supplies: Supplies, given: readonly Tool[]): (Tool | Selection)[] {
  const byName = new Map(given.map((tool) => [tool.name, tool]));
  const listed = [...tools.entries()].flatMap(([index, entry]) => {
    if (entry === askUserName) return [];
    const report = (message: string): void => supplies.problems.add(locate(['tools', index]), message);
    const found = lookUp(entry, supplies, report);
    // Sources never give out a name that another tool has.
    for (const tool of found.filter(isTool)) {
      if ((byName.get(tool.name) ?? tool) !== tool) report(`Two different tools are named "${tool.name}". Rename one`);
      byName.set(tool.name, tool);
    }
    return found;
  });
  return [...listed, ...given];
}

/** Gives the same array until the tools change, since the model's request and the catalog are cached by it. */
function currentTools(entries: readonly (Tool | Selection)[], { sources }: Toolbox): () => readonly Tool[] {
  let tools: readonly Tool[] = [];
  let seen: number | undefined;
  return () => {
    if (seen === sources.version) return tools;
    seen = sources.version;
    const next = [...new Set(entries.flatMap((entry) => (isTool(entry) ? entry : entry.tools())))];
    if (next.length !== tools.length || next.some((tool, index) => tool !== tools[index])) tools = next;
    return tools;
  };
}

/** A name in `tools` that no tool has may be an agent's. */
function delegatesOf({ tools }: Draft, { toolbox, codeTools, agentNames }: Supplies): string[] {
  const isTaken = (name: string): boolean =>
    toolbox.names.includes(name) || codeTools.some((tool) => tool.name === name);
  return agentNames.filter((name) => tools.includes(name) && !isTaken(name));
}

function checkSchema({ options: { output_schema: schema }, locate }: Draft, problems: Problems): void {
  if (!schema) return;
  const unusable = schemaProblem(schema);
  for (const problem of unusable ? [`This ${unusable}`] : keywordProblems(schema))
    problems.add(locate(['output_schema']), problem);
}

export async function buildAgent(draft: Draft, supplies: Supplies): Promise<RunnableAgent | undefined> {
  const { name, options, locate } = draft;
  const { settings, models, drafts, problems } = supplies;
  const wording = instructionsOf(options, settings.directory, locate, problems);
  const delegates = delegatesOf(draft, supplies);
  const custom = await customOf(draft, {
    directory: supplies.trial ? undefined : settings.directory,
    drafts,
    delegates,
    embedderNames: models.names.filter((model) => models.embedder?.(model)),
    problems,
  });
  const tiers = await tiersOf(draft, problems, (model, path) => modelOf(draft, supplies, model, path));
  checkSchema(draft, problems);
  const model = modelOf(draft, supplies);
  const known = model && knowledgeOf(draft, model, supplies.library, new Place(problems, locate, []));
  const entries = entriesOf(draft, supplies, known?.tools ?? []);
  if (!model || !known) return undefined;
  const briefing = known.briefing.length > 0 ? known.briefing : undefined;
  const selections = entries.flatMap((entry) => (isTool(entry) ? [] : entry));
  const tools = currentTools(entries, supplies.toolbox);
  const callerChecks = new Set(selections.flatMap((selection) => selection.callerChecks));
  return {
    name,
    description: options.description,
    internal: options.internal,
    tracing: options.tracing,
    ...wording,
    custom,
    tiers,
    delegates,
    outputSchema: options.output_schema,
    memory: options.memory,
    model,
    get tools() {
      return tools();
    },
    get lacksTools() {
      return selections.some((selection) => selection.lacking());
    },
    briefing,
    checkCaller(caller) {
      if (briefing) for (const tool of briefing) tool.checkCaller(caller);
      for (const callerCheck of callerChecks) callerCheck(caller);
    },
    limits: {
      maxSteps: options.max_steps,
      timeoutMs: options.timeout ?? (custom ? workflowTimeoutMs : timeoutMs),
      maxDepth: options.max_depth,
      outputRetries: options.output_retries,
      maxOutputTokens: options.max_output_tokens,
      maxTokens: options.max_tokens,
      maxCost: options.max_cost,
      maxToolErrors: options.max_tool_errors,
      maxToolResultBytes: options.max_tool_result_bytes,
    },
    fallbackReply: options.fallback_reply,
    askUser: options.ask_user || draft.tools.includes(askUserName),
    onToolErrors: options.on_tool_errors,
  };
}
