import pLimit from 'p-limit';
import { GatewayError } from '../core/errors.js';
import { stringifyJson } from '../core/json.js';
import type { AgentOutput, AskOptions, ReplyFunction, Turn } from '../core/turn.js';

export const maxItems = 1000;

/** What later nodes know of a node. */
export interface NodeResult {
  readonly status: 'completed' | 'skipped' | 'failed';
  readonly content: string;
  readonly structured: Readonly<Record<string, unknown>> | null;
  readonly metadata: Readonly<Record<string, unknown>>;
  readonly error: string | null;
}

/** What a node's expressions and functions see. `steps` holds only the nodes that it depends on, however remotely. */
export interface NodeVariables {
  readonly input: string;
  readonly steps: Readonly<Record<string, NodeResult>>;
  readonly metadata: Readonly<Record<string, unknown>>;
  readonly user_id: string | null;
  /** In a `for_each`. */
  readonly item?: unknown;
  readonly index?: number;
  /** In `stop_when`: the node that has just finished. */
  readonly output?: NodeResult;
}

export type Evaluate = (variables: NodeVariables) => unknown;

export interface Node {
  readonly name: string;
  readonly needs: readonly string[];
  /** In the graph's order. */
  readonly ancestors: readonly string[];
  readonly when?: Evaluate;
  readonly forEach?: Evaluate;
  readonly concurrency: number;
  readonly onError: 'fail' | 'continue' | 'skip';
  /** No node depends on it. */
  readonly last: boolean;
  /** Does the node's work as one step of that name. */
  run(turn: Turn, name: string, variables: NodeVariables, options: AskOptions): Promise<AgentOutput>;
}

interface Visit {
  readonly result: NodeResult;
  readonly output?: AgentOutput;
  /** It counts as skipped for the nodes that need it. */
  readonly passes: boolean;
  readonly stops?: boolean;
}

const skipped: NodeResult = { status: 'skipped', content: '', structured: null, metadata: {}, error: null };

function resultOf({ content, structured, metadata = {}, skipped: wasSkipped }: AgentOutput): NodeResult {
  return wasSkipped ? skipped : { status: 'completed', content, structured: structured ?? null, metadata, error: null };
}

function failure(error: unknown): NodeResult {
  return { ...skipped, status: 'failed', error: GatewayError.from(error).error };
}

/** Starts each node when those that it needs are over. `nodes` are in an order in which they could run one by one. */
export function graph(nodes: readonly Node[], stopWhen?: Evaluate): ReplyFunction {
  return async (turn) => {
    const { input, caller } = turn;
    const visits = new Map<string, Promise<Visit>>();
    const done = new Map<string, Visit>();

    const visit = async (node: Node): Promise<Visit> => {
      const needed = await Promise.all(node.needs.flatMap((name) => visits.get(name) ?? []));
      if (needed.some(({ stops }) => stops)) return { result: skipped, passes: false, stops: true };
      const steps = Object.fromEntries(node.ancestors.map((name) => [name, done.get(name)?.result ?? skipped]));
      const variables = { input, steps, metadata: caller.metadata ?? {}, user_id: caller.userId ?? null };
      const outcome = await runNode(turn, node, variables, needed.length === 0 || needed.some(({ passes }) => passes));
      const { result: output } = outcome;
      const after = { ...variables, steps: { ...steps, [node.name]: output }, output };
      const asks = stopWhen && !node.last && output.status === 'completed';
      const stops = asks && (await turn.step(`${node.name}:stop`, () => stopWhen(after) === true));
      done.set(node.name, { ...outcome, stops });
      return { ...outcome, stops };
    };

    for (const node of nodes) visits.set(node.name, visit(node));
    const all = await Promise.all(visits.values());
    const answer = all.findLast(({ result }) => result.status === 'completed')?.output;
    if (!answer)
      throw new GatewayError('workflow_failed', 'No node of the workflow gave an answer: all were skipped or failed.');
    return all.some(({ stops }) => stops) ? { ...answer, stopReason: 'stop_when' } : answer;
  };
}

async function runNode(turn: Turn, node: Node, variables: NodeVariables, reached: boolean): Promise<Visit> {
  const { name, when, forEach } = node;
  const options = { outputSchema: node.last ? turn.outputSchema : undefined };
  try {
    const runs = reached && (!when || (await turn.step(`${name}:when`, () => when(variables) === true)));
    let output: AgentOutput;
    if (!runs) output = await turn.stage(name, () => ({ content: '', skipped: true }));
    else if (forEach) output = await turn.stage(name, (inner) => fanOut(inner, node, forEach, variables));
    else output = await node.run(turn, name, variables, options);
    return { result: resultOf(output), output, passes: !output.skipped };
  } catch (error) {
    if (node.onError === 'fail') throw error;
    return { result: failure(error), passes: node.onError === 'continue' };
  }
}

/** Its `structured.items` lists the items' results, in the order of the items. */
async function fanOut(turn: Turn, node: Node, forEach: Evaluate, variables: NodeVariables): Promise<AgentOutput> {
  const items = await turn.step('items', () => {
    const list = forEach(variables);
    if (!Array.isArray(list))
      throw new GatewayError('workflow_failed', `The for_each of ${node.name} did not give a list.`);
    if (list.length <= maxItems) return list as unknown[];
    throw new GatewayError(
      'workflow_limit',
      `The for_each of ${node.name} gave ${list.length} items; the most is ${maxItems}.`,
    );
  });
  const limit = pLimit(node.concurrency);
  const results = await limit.map(items, (item, index) =>
    node
      .run(turn, String(index), { ...variables, item, index }, { history: false })
      .then(resultOf, (error: unknown) => {
        if (node.onError === 'continue') return failure(error);
        limit.clearQueue();
        throw error;
      }),
  );
  const content = results.map((result, index) => labelled(textOfValue(items[index]), result)).join('\n\n');
  return { content, structured: { items: results } };
}

export function textOfValue(value: unknown): string {
  return typeof value === 'string' ? value : stringifyJson(value ?? null);
}

export function labelled(label: string, { status, content, error }: NodeResult): string {
  return status === 'failed' ? `[${label} failed: ${error ?? ''}]` : `[${label}]\n${content}`;
}
