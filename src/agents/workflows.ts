import { hash } from 'node:crypto';
import { type Problems, suggest } from '../config/problems.js';
import type { DebateSettings, NodeSettings } from '../config/workflow-schema.js';
import type { RunnableAgent } from '../core/agent.js';
import { stringifyJson } from '../core/json.js';
import type { ReplyFunction } from '../core/turn.js';
import { debate, type Debate } from '../workflows/debate.js';
import { graph } from '../workflows/graph.js';
import type { Evaluate, Node } from '../workflows/node.js';
import { agentNode, functionNode, type NodeFunction, toolNode } from '../workflows/node-kinds.js';
import { ancestry } from '../workflows/order.js';
import { askedBy } from './collaboration.js';
import type { Draft } from './drafts.js';
import { type Expectation, Expressions } from './expressions.js';
import { outputFields } from './output-fields.js';

export interface WorkflowSupplies {
  /** Absent: no module is loaded. */
  readonly directory?: string;
  readonly drafts: readonly Draft[];
  /** Agents that are named where a tool is expected. */
  readonly delegates: readonly string[];
  readonly embedderNames: readonly string[];
  readonly problems: Problems;
}

const nodeVariables = ['input', 'steps', 'metadata', 'user_id'];
const nodeDefaults = { concurrency: 1, on_error: 'fail' } as const;

/** A pipeline is a graph in which each node needs the one before. An agent that comes again is numbered. */
export function nodesOfPipeline(agents: readonly string[]): Record<string, NodeSettings> {
  const names = agents.map((agent, index) => (agents.indexOf(agent) === index ? agent : `${agent}.${index + 1}`));
  return Object.fromEntries(
    names.map((name, index) => [
      name,
      { ...nodeDefaults, agent: agents[index], needs: names.slice(0, index).slice(-1) },
    ]),
  );
}

async function buildNode(
  name: string,
  node: NodeSettings,
  ancestors: string[],
  shown: readonly string[],
  expressions: Expressions,
  fields: Expectation['fields'],
): Promise<Omit<Node, 'last'>> {
  const sees = { steps: ancestors, fields };
  const variables = node.for_each ? [...nodeVariables, 'item', 'index'] : nodeVariables;
  const compile = (key: 'when' | 'for_each', type?: 'boolean'): Promise<Evaluate | undefined> =>
    expressions.compile(node[key], ['graph', name, key], nodeVariables, { ...sees, type });
  const input = await expressions.mapping(node.input, ['graph', name, 'input'], variables, sees);
  const code = await expressions.code<NodeFunction>(node.function, ['graph', name, 'function']);
  const run = code
    ? functionNode(code)
    : node.tool
      ? toolNode(node.tool, input)
      : agentNode(node.agent ?? '', node, shown, input);
  const { needs, concurrency, on_error: onError } = node;
  return {
    name,
    needs,
    ancestors,
    concurrency,
    onError,
    run,
    when: await compile('when', 'boolean'),
    forEach: await compile('for_each'),
  };
}

async function buildGraph(
  { options, locate }: Draft,
  nodes: Record<string, NodeSettings>,
  expressions: Expressions,
  { drafts, problems }: WorkflowSupplies,
): Promise<ReplyFunction> {
  const order = ancestry(nodes, (path, message) => problems.add(locate(['graph', ...path]), message));
  const needed = new Set(Object.values(nodes).flatMap(({ needs }) => needs));
  const tried = Object.entries(nodes).filter(([name]) => needed.has(name));
  const fields = outputFields(tried, drafts);
  const built: Node[] = [];
  for (const [name, ancestors] of order) {
    const node = nodes[name];
    if (node)
      built.push({
        ...(await buildNode(name, node, ancestors, options.pipeline ? ancestors : node.needs, expressions, fields)),
        last: !needed.has(name),
      });
  }
  const steps = [...order.keys()];
  return graph(
    built,
    await expressions.compile(options.stop_when, ['stop_when'], [...nodeVariables, 'output'], {
      steps,
      fields,
      type: 'lenient',
    }),
  );
}

async function buildDebate(settings: DebateSettings, expressions: Expressions): Promise<ReplyFunction> {
  const { agents, judge, max_rounds: maxRounds, done_signal: doneSignal, convergence } = settings;
  const converged = await expressions.code<NonNullable<Debate['converged']>>(convergence.function, [
    'debate',
    'convergence',
    'function',
  ]);
  return debate({
    agents,
    judge,
    maxRounds,
    doneSignal,
    threshold: convergence.threshold,
    embedding: convergence.embedding,
    converged,
  });
}

/** What decides which steps a run has. Tuning, such as `concurrency` or `max_rounds`, may change under a waiting run. */
function shapeOf({ options: { pipeline, graph: nodes = {}, debate: contest, revision } }: Draft): string {
  const wiring = Object.entries(nodes).map(([name, node]) => [
    name,
    node.agent,
    node.tool,
    node.needs,
    node.when,
    node.input,
    node.for_each,
  ]);
  return hash('sha256', stringifyJson([pipeline, wiring, contest?.agents, contest?.judge, revision])).slice(0, 16);
}

/** What takes the place of the loop in this agent, if anything does. */
export async function customOf(draft: Draft, supplies: WorkflowSupplies): Promise<RunnableAgent['custom']> {
  const { options, locate } = draft;
  const { drafts, delegates, embedderNames, problems } = supplies;
  const agentNames = drafts.map(({ name }) => name);
  const expressions = new Expressions(supplies.directory, locate, problems);
  const asked = askedBy(draft);
  for (const [agent, path] of asked) {
    if (!agentNames.includes(agent))
      problems.add(locate(path), `There is no agent "${agent}". ${suggest(agent, agentNames)}`);
  }
  for (const [name, { tool }] of Object.entries(options.graph ?? {})) {
    if (tool && delegates.includes(tool))
      problems.add(locate(['graph', name, 'tool']), `"${tool}" is an agent. Write "agent" in place of "tool"`);
  }
  const embedding = options.debate?.convergence.embedding;
  if (embedding && !embedderNames.includes(embedding)) {
    problems.add(
      locate(['debate', 'convergence', 'embedding']),
      `There is no model "${embedding}" under "models". ${suggest(embedding, embedderNames)}`,
    );
  }
  const nodes = options.pipeline ? nodesOfPipeline(options.pipeline) : options.graph;
  const reply = nodes
    ? await buildGraph(draft, nodes, expressions, supplies)
    : options.debate
      ? await buildDebate(options.debate, expressions)
      : await expressions.code<ReplyFunction>(options.reply, ['reply']);
  return reply && { reply, shape: shapeOf(draft), asks: asked.map(([agent]) => agent) };
}
