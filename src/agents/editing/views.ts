import type { NodeSettings } from '../../config/workflow-schema.js';
import { isObject } from '../../core/json.js';
import type { Tool } from '../../core/tool.js';
import type { Supplies } from '../builder.js';
import type { Draft } from '../drafts.js';
import type { AgentRegistry } from '../registry.js';
import { nodesOfPipeline } from '../workflows.js';
import { definitionOf } from './written.js';

export interface NodeView {
  readonly id: string;
  readonly kind: 'agent' | 'tool' | 'function' | 'lead';
  readonly target: string | null;
  readonly stage_pattern: string | null;
}

export interface EdgeView {
  readonly from: string;
  readonly to: string;
  readonly kind: 'needs' | 'next_round' | 'asks';
}

interface Picture {
  readonly kind: 'pipeline' | 'graph' | 'debate' | 'delegation' | 'code';
  readonly nodes: NodeView[];
  readonly edges: EdgeView[];
}

export interface WorkflowView extends Picture {
  readonly name: string;
  readonly description: string;
  readonly internal: boolean;
  readonly editable: boolean;
  readonly definition: object;
}

export interface PartView {
  readonly name: string;
  readonly kind: 'agent' | 'tool';
  readonly description: string;
  readonly fields: string[];
}

function graphOf(kind: Picture['kind'], nodes: Record<string, NodeSettings>): Picture {
  const entries = Object.entries(nodes);
  return {
    kind,
    nodes: entries.map(([id, { agent, tool }]) => ({
      id,
      kind: agent ? 'agent' : tool ? 'tool' : 'function',
      target: agent ?? tool ?? null,
      stage_pattern: `^${id.replace('.', '\\.')}$`,
    })),
    edges: entries.flatMap(([to, { needs }]) =>
      [...new Set(needs)].map((from) => ({ from, to, kind: 'needs' as const })),
    ),
  };
}

function debateOf(speakers: readonly string[], judge?: string): Picture {
  const node = (id: string, target: string, pattern: string): NodeView => ({
    id,
    kind: 'agent',
    target,
    stage_pattern: `^${pattern}$`,
  });
  const seats = speakers.map((agent, index) => node(`speaker-${index + 1}`, agent, `round\\d+-${index + 1}`));
  const nodes = judge ? [...seats, node('judge', judge, 'judge')] : seats;
  const inTurn = nodes
    .slice(1)
    .map(({ id }, index): EdgeView => ({ from: `speaker-${index + 1}`, to: id, kind: 'needs' }));
  return {
    kind: 'debate',
    nodes,
    edges: [...inTurn, { from: `speaker-${seats.length}`, to: 'speaker-1', kind: 'next_round' }],
  };
}

function pictureOf({ name, options }: Draft, delegates: readonly string[]): Picture | undefined {
  const { pipeline, graph, debate, reply } = options;
  if (pipeline) return graphOf('pipeline', nodesOfPipeline(pipeline));
  if (graph) return graphOf('graph', graph);
  if (debate) return debateOf(debate.agents, debate.judge);
  if (!reply && !delegates.length) return undefined;
  const asked = delegates.map((target): NodeView => ({
    id: `ask:${target}`,
    kind: 'agent',
    target,
    stage_pattern: null,
  }));
  return {
    kind: reply ? 'code' : 'delegation',
    nodes: [{ id: name, kind: 'lead', target: name, stage_pattern: null }, ...asked],
    edges: asked.map(({ id }) => ({ from: name, to: id, kind: 'asks' })),
  };
}

function holdsCode(value: unknown): boolean {
  return (
    typeof value === 'function' || (typeof value === 'object' && value !== null && Object.values(value).some(holdsCode))
  );
}

function descriptionOf({ settings }: Supplies, { name, options }: Draft): string {
  const { description = '' } = definitionOf(settings, name) ?? options;
  return typeof description === 'string' ? description : '';
}

/** Every agent that asks other agents, in the order of the configuration. */
export function workflowViews(agents: AgentRegistry): WorkflowView[] {
  const { supplies } = agents;
  return supplies.drafts.flatMap((draft) => {
    const { name, options } = draft;
    const picture = pictureOf(draft, agents.find(name)?.delegates ?? []);
    if (!picture) return [];
    const drawn = picture.kind !== 'code' && picture.kind !== 'delegation';
    const written = drawn ? definitionOf(supplies.settings, name) : undefined;
    const { pipeline, graph, debate, stop_when, internal } = options;
    const definition = written ?? { pipeline, graph, debate, stop_when };
    const editable = written !== undefined && !holdsCode(written);
    return [{ name, description: descriptionOf(supplies, draft), internal, editable, ...picture, definition }];
  });
}

const propertiesOf = (schema?: Tool['parameters']): string[] =>
  Object.keys(isObject(schema?.properties) ? schema.properties : {});

/** What a node can run: every agent, internal ones too, and every tool. */
export function partViews({ supplies }: AgentRegistry): PartView[] {
  const { drafts, toolbox, codeTools } = supplies;
  const tools = [...toolbox.names.flatMap((name) => toolbox.get(name) ?? []), ...toolbox.sources.tools, ...codeTools];
  return [
    ...drafts.map((draft): PartView => {
      const fields = propertiesOf(draft.options.output_schema);
      return { name: draft.name, kind: 'agent', description: descriptionOf(supplies, draft), fields };
    }),
    // A tool's description is left out, since a variable may have gone into it.
    ...tools.map(({ name, parameters }): PartView => ({
      name,
      kind: 'tool',
      description: '',
      fields: propertiesOf(parameters),
    })),
  ];
}
