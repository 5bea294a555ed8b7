import { GatewayError } from '../core/errors.js';
import type { AgentOutput, ReplyFunction, Turn } from '../core/turn.js';
import { fanOut } from './fan-out.js';
import { type Evaluate, failure, type Node, type NodeResult, type NodeVariables, resultOf, skipped } from './node.js';

interface Visit {
  readonly result: NodeResult;
  readonly output?: AgentOutput;
  /** False: it counts as skipped for the nodes that need it. */
  readonly passes: boolean;
  /** `stop_when` held for it, or for a node before it. */
  readonly stops?: boolean;
}

/** Starts each node when those that it needs are over. `nodes` are in an order in which they could run one by one. */
export function graph(nodes: readonly Node[], stopWhen?: Evaluate): ReplyFunction {
  return async (turn) => {
    const { input, caller } = turn;
    const request = { input, metadata: Object.freeze({ ...caller.metadata }), user_id: caller.userId ?? null };
    const visits = new Map<string, Promise<Visit>>();
    const results = new Map<string, NodeResult>();

    const visit = async (node: Node): Promise<Visit> => {
      const needed = await Promise.all(node.needs.flatMap((name) => visits.get(name) ?? []));
      if (needed.some(({ stops }) => stops)) return { result: skipped, passes: false, stops: true };
      const steps = Object.freeze(
        Object.fromEntries(node.ancestors.map((name) => [name, results.get(name) ?? skipped])),
      );
      const reached = needed.length === 0 || needed.some(({ passes }) => passes);
      const outcome = await runNode(turn, node, { ...request, steps }, reached);
      const { result: output } = outcome;
      results.set(node.name, output);
      if (!stopWhen || node.last || output.status !== 'completed') return outcome;
      const after = { ...request, steps: { ...steps, [node.name]: output }, output };
      return { ...outcome, stops: await turn.step(`${node.name}:stop`, async () => (await stopWhen(after)) === true) };
    };

    for (const node of nodes) visits.set(node.name, visit(node));
    return answerOf(nodes, await Promise.all(visits.values()));
  };
}

/** The output that stopped the workflow, else that of a node at its end, else that of any. Of several, the last. */
function answerOf(nodes: readonly Node[], visits: readonly Visit[]): AgentOutput {
  const answers = ({ result }: Visit): boolean => result.status === 'completed';
  const stopped = visits.findLast((visit) => answers(visit) && visit.stops)?.output;
  if (stopped) return { ...stopped, stopReason: 'stop_when' };
  const chosen = visits.findLast((visit, index) => answers(visit) && nodes[index]?.last) ?? visits.findLast(answers);
  if (chosen?.output) return chosen.output;
  throw new GatewayError('workflow_failed', 'No node of the workflow gave an answer: all were skipped or failed.');
}

async function runNode(turn: Turn, node: Node, variables: NodeVariables, reached: boolean): Promise<Visit> {
  const { name, when, forEach } = node;
  const options = { outputSchema: node.last ? turn.outputSchema : undefined };
  try {
    const runs = reached && (!when || (await turn.step(`${name}:when`, async () => (await when(variables)) === true)));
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
