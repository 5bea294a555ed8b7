import type { Schemas } from '../../../api/client';
import type { Box, Link } from '../canvas';

export type Part = Schemas['WorkflowPart'];
export type Expression = string | boolean;

/** Here and below, the fields that the editor does not know are carried along. */
export interface NodeSettings {
  agent?: string;
  tool?: string;
  function?: string;
  needs?: string | string[];
  when?: Expression;
  input?: Expression | Record<string, Expression>;
  for_each?: Expression;
  concurrency?: number | string;
  on_error?: string;
  history?: boolean | string;
}

/** An entry under `agents`, as it is written. */
export interface Definition {
  description?: string;
  stop_when?: Expression;
  graph?: Record<string, NodeSettings>;
  pipeline?: string[];
  debate?: { agents: string[]; judge?: string; max_rounds?: number | string };
}

export const needsOf = ({ needs = [] }: NodeSettings) => [needs].flat();
export const nodesOf = ({ graph = {} }: Definition) => Object.entries(graph);
export const settingsOf = (definition: Definition, id: string) => new Map(nodesOf(definition)).get(id);

/** The agents of a pipeline or a debate, which have an order in place of wires. */
export const rowOf = ({ pipeline, debate }: Definition) => pipeline ?? debate?.agents;

export function withRow(definition: Definition, agents: string[]): Definition {
  const { debate } = definition;
  return debate ? { ...definition, debate: { ...debate, agents } } : { ...definition, pipeline: agents };
}

/** The ids are those that the gateway gives its nodes and their problems. */
export function pictureOf(definition: Definition): { boxes: Box[]; links: Link[] } {
  const { debate } = definition;
  const row = rowOf(definition);
  if (!row)
    return {
      boxes: nodesOf(definition).map(([id, node]) => {
        const kind = node.tool ? 'tool' : node.agent ? 'agent' : 'function';
        const target = node.agent ?? node.tool ?? node.function ?? kind;
        const marks = { conditional: node.when !== undefined, repeated: node.for_each !== undefined };
        return { id, kind, title: id, subtitle: target === id ? kind : target, ...marks };
      }),
      links: nodesOf(definition).flatMap(([to, node]) =>
        [...new Set(needsOf(node))].map((from) => ({ from, to, kind: 'needs' })),
      ),
    };
  const boxes = row.map((title, index) => {
    const stage = row.indexOf(title) === index ? title : `${title}.${index + 1}`;
    return {
      id: debate ? `speaker-${index + 1}` : stage,
      kind: 'agent',
      title,
      subtitle: `${debate ? 'speaker' : 'stage'} ${index + 1}`,
    };
  });
  if (debate?.judge) boxes.push({ id: 'judge', kind: 'agent', title: debate.judge, subtitle: 'judge' });
  const links = boxes.slice(1).map(({ id }, index) => ({ from: boxes[index]?.id ?? '', to: id, kind: 'needs' }));
  if (debate && row.length > 1) links.push({ from: `speaker-${row.length}`, to: 'speaker-1', kind: 'next_round' });
  return { boxes, links };
}

function mapNodes(
  definition: Definition,
  change: (id: string, node: NodeSettings) => [string, NodeSettings][],
): Definition {
  return { ...definition, graph: Object.fromEntries(nodesOf(definition).flatMap(([id, node]) => change(id, node))) };
}

const withNeeds = (node: NodeSettings, needs: string[]): NodeSettings => ({
  ...node,
  needs: needs.length > 0 ? needs : undefined,
});

export function changed(definition: Definition, id: string, changes: NodeSettings): Definition {
  return mapNodes(definition, (name, node) => [[name, name === id ? { ...node, ...changes } : node]]);
}

export function wired(definition: Definition, from: string, to: string, on: boolean): Definition {
  const node = settingsOf(definition, to) ?? {};
  const others = needsOf(node).filter((need) => need !== from);
  return changed(definition, to, withNeeds(node, on ? [...others, from] : others));
}

export const stepOf = (id: string) => (/^[a-z_]\w*$/i.test(id) ? `steps.${id}` : `steps['${id}']`);

/** A reference to a step, or else a string, inside which nothing is one. */
const references = /(?<![\w.])steps(?:\.(\w+)|\[(['"])([\w-]+)\2\])|(['"])(?:\\.|(?!\4)[^\\])*\4/g;

/** Wires and expressions follow the node. */
export function renamed(definition: Definition, id: string, next: string): Definition {
  const follow = <Value extends Expression | undefined>(value: Value) =>
    typeof value === 'string'
      ? value.replace(references, (match, plain?: string, _quote?: string, quoted?: string) =>
          (plain ?? quoted) === id ? stepOf(next) : match,
        )
      : value;
  const graph = mapNodes(definition, (name, node) => {
    const { when, input, for_each: list } = node;
    const fields =
      typeof input === 'object'
        ? Object.fromEntries(Object.entries(input).map(([key, value]) => [key, follow(value)]))
        : follow(input);
    const needs = needsOf(node).includes(id) ? needsOf(node).map((need) => (need === id ? next : need)) : node.needs;
    return [[name === id ? next : name, { ...node, needs, when: follow(when), input: fields, for_each: follow(list) }]];
  });
  return { ...graph, stop_when: follow(definition.stop_when) };
}

export function removed(definition: Definition, id: string): Definition {
  const { debate } = definition;
  const row = rowOf(definition);
  if (debate && id === 'judge') return { ...definition, debate: { ...debate, judge: undefined } };
  if (row)
    return withRow(
      definition,
      row.toSpliced(
        pictureOf(definition).boxes.findIndex((box) => box.id === id),
        1,
      ),
    );
  return mapNodes(definition, (name, node) => {
    const needs = needsOf(node);
    return name === id
      ? []
      : [
          [
            name,
            needs.includes(id)
              ? withNeeds(
                  node,
                  needs.filter((need) => need !== id),
                )
              : node,
          ],
        ];
  });
}

/** Also gives the new node's id. */
export function added(definition: Definition, { kind, name }: Part): [Definition, string] {
  const row = rowOf(definition);
  if (row) {
    const longer = withRow(definition, [...row, name]);
    return [longer, pictureOf(longer).boxes[row.length]?.id ?? ''];
  }
  const stem = name.replace(/\W/g, '_').slice(0, 60);
  let id = stem;
  for (let count = 2; settingsOf(definition, id); count++) id = `${stem}_${count}`;
  return [{ ...definition, graph: { ...definition.graph, [id]: { [kind]: name } } }, id];
}

/** A stage is given the outputs of all earlier ones, and a node only of those that it needs. So it needs them all. */
export function asGraph({ pipeline = [], ...rest }: Definition): Definition {
  return pipeline.reduce<Definition>(
    (before, name) => {
      const [after, id] = added(before, { kind: 'agent', name, description: '', fields: [] });
      return changed(
        after,
        id,
        withNeeds(
          {},
          nodesOf(before).map(([earlier]) => earlier),
        ),
      );
    },
    { ...rest, graph: {} },
  );
}

/** What an expression of this node can read. */
export function variablesOf(definition: Definition, id: string, parts: readonly Part[]): string[] {
  const nodes = new Map(nodesOf(definition));
  const ancestors = new Set(needsOf(nodes.get(id) ?? {}));
  for (const name of ancestors) for (const need of needsOf(nodes.get(name) ?? {})) ancestors.add(need);
  const ofSteps = [...ancestors].flatMap((name) => {
    const { agent, for_each: list } = nodes.get(name) ?? {};
    const fields = list
      ? ['items']
      : (parts.find((part) => part.kind === 'agent' && part.name === agent)?.fields ?? []);
    return ['content', ...fields.map((field) => `structured.${field}`), 'status'].map(
      (field) => `${stepOf(name)}.${field}`,
    );
  });
  return ['input', ...(nodes.get(id)?.for_each ? ['item', 'index'] : []), ...ofSteps, 'user_id', 'metadata'];
}
