import { useReactFlow } from '@xyflow/react';
import { Workflow } from 'lucide-react';
import { useState } from 'react';
import { Empty, plural } from '../../../ui';
import { arrange, type Box, Canvas } from '../canvas';
import { type Part, pictureOf, removed, wired } from './definition';
import type { Change, Draft } from './draft';
import type { Problem } from './fields';
import { partType } from './palette';

interface Props {
  draft: Draft;
  parts: readonly Part[];
  problems: readonly Problem[];
  chosen?: string;
  change: Change;
  choose: (id?: string) => void;
  onAdd: (part: Part, place: { x: number; y: number }) => void;
}

export function Board({ draft: { definition, places }, parts, problems, chosen, change, choose, onAdd }: Props) {
  const flow = useReactFlow();
  const [wire, setWire] = useState<string>();
  // Fitting waits for the first nodes, and would move a dropped one from under the pointer.
  const [fits] = useState(places.length > 0);
  const { boxes, links } = pictureOf(definition);
  const free = definition.graph !== undefined;
  const marked = boxes.map((box): Box => {
    const { length } = problems.filter(({ node }) => node === box.id);
    return length > 0 ? { ...box, badge: { tone: 'bad', text: plural(length, 'problem') } } : box;
  });
  return (
    <Canvas
      boxes={marked}
      links={links}
      places={free ? new Map(places) : arrange(boxes, links)}
      chosen={chosen ?? wire}
      fitView={fits}
      nodesDraggable={free}
      nodesConnectable={free}
      edgesFocusable={free}
      connectionRadius={60}
      deleteKeyCode={['Backspace', 'Delete']}
      isValidConnection={({ source, target }) => source !== target}
      onConnect={({ source, target }) => change((now) => ({ definition: wired(now.definition, source, target, true) }))}
      onNodesChange={(changes) => {
        for (const { id, position } of changes.getByType('position'))
          if (position) change((now) => ({ places: [...new Map(now.places).set(id, position)] }), `move ${id}`);
        const selections = changes.getByType('select');
        if (selections.length > 0) choose(selections.find(({ selected }) => selected)?.id);
      }}
      onEdgesChange={(changes) => {
        const selections = changes.getByType('select');
        if (free && selections.length > 0) setWire(selections.find(({ selected }) => selected)?.id);
      }}
      onDelete={({ nodes: [node], edges: [edge] }) => {
        if (node) change((now) => ({ definition: removed(now.definition, node.id) }));
        else if (edge) change((now) => ({ definition: wired(now.definition, edge.source, edge.target, false) }));
        choose();
      }}
      onDragOver={(event) => event.dataTransfer.types.includes(partType) && event.preventDefault()}
      onDrop={({ dataTransfer, clientX: x, clientY: y }) => {
        const part = parts[Number.parseInt(dataTransfer.getData(partType))];
        if (part) onAdd(part, flow.screenToFlowPosition({ x, y }));
      }}
    >
      {boxes.length === 0 && (
        <Empty icon={Workflow} title="Drag an agent here, or click it">
          Then wire the dot below a node to the node that runs after it.
        </Empty>
      )}
    </Canvas>
  );
}
