import { check } from '../config/check.js';
import { type Problems, suggest } from '../config/problems.js';
import type { Settings } from '../config/settings.js';
import { askUserName, toolName } from '../config/tool-schema.js';
import type { RunnableAgent } from '../core/agent.js';
import { isObject } from '../core/json.js';
import type { Model } from '../core/model.js';
import type { Tool } from '../core/tool.js';
import type { Toolbox } from '../tools/toolbox.js';
import type { Draft } from './drafts.js';

export interface Models {
  get(name: string): Model | undefined;
  /** The first is the default. */
  readonly names: readonly string[];
}

export interface Supplies {
  readonly settings: Settings;
  readonly models: Models;
  readonly toolbox: Toolbox;
  /** The tools of all `@Agent` classes, which other agents may list by name. */
  readonly codeTools: readonly Tool[];
  readonly problems: Problems;
}

export function isTool(value: unknown): value is Tool {
  return isObject(value) && typeof value.prepare === 'function' && typeof value.run === 'function';
}

function modelOf({ options, locate }: Draft, { settings, models, problems }: Supplies): Model | undefined {
  const name = options.model ?? models.names[0];
  if (name === undefined) {
    const fix = 'Set the OPENAI_* variables, list one under "models" in gateway.yaml, or add a @ModelProvider()';
    problems.add(locate(['model']), `No model is configured. ${fix}`);
    return undefined;
  }
  const model = models.get(name);
  if (!model) problems.add(locate(['model']), `There is no model "${name}". ${suggest(name, models.names)}`);

  const configured = settings.file.models;
  const unpriced = [name, ...(configured[name]?.fallback ?? [])].find(
    (one) => configured[one] && !configured[one].price,
  );
  if (model && options.max_cost !== undefined && unpriced !== undefined) {
    problems.add(locate(['max_cost']), `The model "${unpriced}" has no price, so this limit would not hold. Add one`);
  }
  return model;
}

function lookUp(entry: unknown, { toolbox, codeTools }: Supplies, report: (message: string) => void): readonly Tool[] {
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
  const found = codeTools.filter(({ name }) => name === entry);
  const known = [...toolbox.names, ...codeTools.map(({ name }) => name), askUserName];
  if (!found.length) report(`There is no tool "${entry}". ${suggest(entry, known)}`);
  return found;
}

function toolsOf({ tools, locate }: Draft, supplies: Supplies): Tool[] {
  const byName = new Map<string, Tool>();
  for (const [index, entry] of tools.entries()) {
    if (entry === askUserName) continue;
    const report = (message: string): void => supplies.problems.add(locate(['tools', index]), message);
    for (const tool of lookUp(entry, supplies, report)) {
      if ((byName.get(tool.name) ?? tool) !== tool) report(`Two different tools are named "${tool.name}". Rename one`);
      byName.set(tool.name, tool);
    }
  }
  return [...byName.values()];
}

export function buildAgent(draft: Draft, supplies: Supplies): RunnableAgent | undefined {
  const { name, options } = draft;
  const model = modelOf(draft, supplies);
  const tools = toolsOf(draft, supplies);
  if (!model) return undefined;
  return {
    name,
    description: options.description,
    internal: options.internal,
    instructions: options.instructions,
    model,
    tools,
    limits: {
      maxSteps: options.max_steps,
      timeoutMs: options.timeout,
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
