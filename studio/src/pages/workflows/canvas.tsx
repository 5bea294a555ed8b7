import '@xyflow/react/style.css';
import './canvas.css';
import { Graph, layout } from '@dagrejs/dagre';
import {
  Background,
  Controls,
  type Edge,
  Handle,
  MarkerType,
  type Node,
  type NodeProps,
  Position,
  ReactFlow,
  type ReactFlowProps,
  type XYPosition,
} from '@xyflow/react';
import { Bot, Braces, type LucideIcon, Network, Repeat, Split, Wrench } from 'lucide-react';
import type { Schemas } from '../../api/client';
import type { Tone } from '../../ui';

export type Link = Schemas['WorkflowEdge'];

// A type, since React Flow asks for a record.
export type Box = {
  id: string;
  kind: string;
  title: string;
  subtitle: string;
  conditional?: boolean;
  repeated?: boolean;
  badge?: { tone: Tone; text: string };
};

export const size = { width: 200, height: 54 };
export const fitting = { padding: 0.15, maxZoom: 1 };
const icons: Record<string, LucideIcon> = { tool: Wrench, function: Braces, lead: Network };

export function KindIcon({ kind }: { kind: string }) {
  const Icon = icons[kind] ?? Bot;
  return <Icon />;
}

function BoxNode({
  data: { kind, title, subtitle, conditional, repeated, badge },
  isConnectable,
}: NodeProps<Node<Box>>) {
  return (
    <div className={`box ${badge?.tone ?? ''}`} title={title}>
      <Handle type="target" position={Position.Top} isConnectable={isConnectable} />
      <span className="box-icon">
        <KindIcon kind={kind} />
      </span>
      <div>
        <strong className="truncate">{title}</strong>
        <small className="truncate faint">{subtitle}</small>
      </div>
      {conditional && <Split aria-label="Has a condition" />}
      {repeated && <Repeat aria-label="Runs for each item" />}
      {badge && <span className={`badge status ${badge.tone}`}>{badge.text}</span>}
      <Handle type="source" position={Position.Bottom} isConnectable={isConnectable} />
      <Handle id="back" type="target" position={Position.Left} isConnectable={false} />
      <Handle id="again" type="source" position={Position.Left} isConnectable={false} />
    </div>
  );
}

const nodeTypes = { box: BoxNode };

/** Top to bottom, in the order in which the nodes run. */
export function arrange(boxes: readonly Pick<Box, 'id'>[], links: readonly Link[]): Map<string, XYPosition> {
  const graph = new Graph().setGraph({ nodesep: 28, ranksep: 52 });
  // By position, since a name such as "constructor" means something to the library.
  const keys = new Map(boxes.map(({ id }, index) => [id, `n${index}`]));
  const places = boxes.map(({ id }) => [id, { ...size, x: 0, y: 0 }] as const);
  for (const [index, [, place]] of places.entries()) graph.setNode(`n${index}`, place);
  for (const { from, to, kind } of links) {
    const [source, target] = [keys.get(from), keys.get(to)];
    if (source && target && kind !== 'next_round') graph.setEdge(source, target, {});
  }
  layout(graph);
  return new Map(places.map(([id, { x, y }]) => [id, { x, y }]));
}

export const idOf = ({ from, to }: Link) => JSON.stringify([from, to]);

interface Props extends ReactFlowProps<Node<Box>> {
  boxes: readonly Box[];
  links: readonly Link[];
  places: ReadonlyMap<string, XYPosition>;
  /** The id of a box or a link. */
  chosen?: string;
}

export function Canvas({ boxes, links, places, chosen, children, ...rest }: Props) {
  const nodes = boxes.map((data): Node<Box> => {
    const { id, badge } = data;
    const position = places.get(id) ?? { x: 0, y: 0 };
    const ariaLabel = badge ? `${id}: ${badge.text}` : id;
    return { id, type: 'box', data, position, ...size, measured: size, selected: id === chosen, ariaLabel };
  });
  const tones = new Map(boxes.map(({ id, badge }) => [id, badge?.tone]));
  const edges = links
    .filter(({ from, to }) => tones.has(from) && tones.has(to))
    .map((link): Edge => ({
      id: idOf(link),
      source: link.from,
      target: link.to,
      selected: idOf(link) === chosen,
      animated: tones.get(link.to) === 'accent',
      markerEnd: { type: MarkerType.ArrowClosed },
      ...(link.kind === 'next_round' && {
        type: 'smoothstep',
        label: 'next round',
        sourceHandle: 'again',
        targetHandle: 'back',
      }),
    }));
  return (
    <ReactFlow
      nodes={nodes}
      edges={edges}
      nodeTypes={nodeTypes}
      nodeOrigin={[0.5, 0.5]}
      minZoom={0.1}
      fitView
      fitViewOptions={fitting}
      defaultMarkerColor="var(--faint)"
      multiSelectionKeyCode={null}
      selectionKeyCode={null}
      {...rest}
    >
      <Background gap={18} />
      <Controls showInteractive={false} fitViewOptions={fitting} />
      {children}
    </ReactFlow>
  );
}
