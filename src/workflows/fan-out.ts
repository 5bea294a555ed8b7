import pLimit from 'p-limit';
import { GatewayError } from '../core/errors.js';
import type { AgentOutput, Turn } from '../core/turn.js';
import {
  type Evaluate,
  failure,
  labelled,
  type Node,
  type NodeResult,
  type NodeVariables,
  resultOf,
  textOfValue,
} from './node.js';

const maxItems = 1000;

function itemsIn(list: unknown, node: string): unknown[] {
  if (!Array.isArray(list)) throw new GatewayError('workflow_failed', `The for_each of ${node} did not give a list.`);
  if (list.length <= maxItems) return list;
  throw new GatewayError(
    'workflow_limit',
    `The for_each of ${node} gave ${list.length} items; the most is ${maxItems}.`,
  );
}

/** Runs a node once for each item. `structured.items` lists their results, in the order of the items. */
export async function fanOut(
  turn: Turn,
  node: Node,
  forEach: Evaluate,
  variables: NodeVariables,
): Promise<AgentOutput> {
  const items = await turn.step('items', async () => itemsIn(await forEach(variables), node.name));
  const limit = pLimit(node.concurrency);
  const runItem = async (item: unknown, index: number): Promise<NodeResult> => {
    try {
      return resultOf(await node.run(turn, String(index), { ...variables, item, index }, { history: false }));
    } catch (error) {
      if (node.onError === 'continue') return failure(error);
      limit.clearQueue();
      throw error;
    }
  };
  const results = await limit.map(items, runItem);
  const content = results.map((result, index) => labelled(textOfValue(items[index]), result)).join('\n\n');
  return { content, structured: { items: results } };
}
