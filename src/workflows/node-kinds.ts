import type { NodeSettings } from '../config/workflow-schema.js';
import { GatewayError } from '../core/errors.js';
import { isObject, parseJson } from '../core/json.js';
import { inputRequired } from '../core/tool.js';
import type { AgentOutput, Turn } from '../core/turn.js';
import { type Evaluate, labelled, type Node, type NodeVariables, textOfValue } from './node.js';

/** A node's own code. What it returns is its `content`, and an object or a list also its `structured`. */
export type NodeFunction = (variables: NodeVariables, turn: Turn) => unknown;

/** Without a mapping, an agent gets the original input, and its item or else the outputs of the nodes before it. */
function defaultInput({ input, steps, item, index }: NodeVariables, shown: readonly string[]): string {
  if (index !== undefined) return `${input}\n\n[Your part]\n${textOfValue(item)}`;
  const earlier = shown.flatMap((name) => {
    const result = steps[name];
    return result && result.status !== 'skipped' ? [labelled(`Output of ${name}`, result)] : [];
  });
  return [input, ...earlier].join('\n\n');
}

export function agentNode(
  agent: string,
  { history }: NodeSettings,
  shown: readonly string[],
  input?: Evaluate,
): Node['run'] {
  return async (turn, name, variables, options) => {
    const text = input ? textOfValue(input(variables)) : defaultInput(variables, shown);
    return turn.ask(name, agent, text, { ...options, history: history ?? options.history });
  };
}

export function toolNode(tool: string, input?: Evaluate): Node['run'] {
  return (turn, name, variables) =>
    turn.stage(name, async (inner) => {
      const args = input?.(variables) ?? {};
      if (!isObject(args))
        throw new GatewayError('workflow_failed', `The input of ${name} must be a mapping of the tool's arguments.`);
      const { text } = await inner.call('call', tool, args, { required: true });
      const structured = jsonIn(text);
      if (structured?.status === inputRequired) {
        throw new GatewayError('workflow_failed', `The tool ${tool} of the node ${name} asked for more input.`);
      }
      return { content: text, structured };
    });
}

function structuredOf(value: unknown): AgentOutput['structured'] {
  if (Array.isArray(value)) return { items: value };
  return isObject(value) ? value : undefined;
}

function jsonIn(text: string): AgentOutput['structured'] {
  try {
    return structuredOf(parseJson(text));
  } catch {
    return undefined;
  }
}

export function functionNode(run: NodeFunction): Node['run'] {
  const outputOf = (value: unknown): AgentOutput => ({
    content: textOfValue(value ?? ''),
    structured: structuredOf(value),
  });
  return (turn, name, variables, options) =>
    turn.stage(name, async (inner) => outputOf(await run(variables, inner)), options);
}
