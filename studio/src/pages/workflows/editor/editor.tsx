import './editor.css';
import { useQuery } from '@tanstack/react-query';
import { ReactFlowProvider, useReactFlow, type XYPosition } from '@xyflow/react';
import { FileCode, LayoutGrid, Lock, Trash2, Undo2 } from 'lucide-react';
import { useState } from 'react';
import { api, dataOf } from '../../../api/client';
import { Button, Empty, Loaded, Notice, Page, Tabs, useView } from '../../../ui';
import { fitting, size } from '../canvas';
import { parent, useWorkflows, type Workflow } from '../workflows';
import { Board } from './board';
import { added, type Part, pictureOf, removed } from './definition';
import { placesOf, useCheck, useDraft } from './draft';
import { NodeForm } from './node-form';
import { Palette } from './palette';
import { Export, Problems, Verdict } from './verdict';
import { WorkflowForm } from './workflow-form';

function Workbench({ base, all }: { base?: Workflow; all: readonly Part[] }) {
  const view = useView();
  const flow = useReactFlow();
  const { draft, change, undo, discard, outdated } = useDraft(base);
  const check = useCheck(draft, base?.name);
  const { name, definition } = draft;
  const { boxes } = pictureOf(definition);
  const parts = all.filter((part) => (part.kind === 'agent' ? part.name !== name : definition.graph));
  // The address follows later, and by then Delete could have hit the node that was chosen before.
  const [choice, setChoice] = useState(view.get('node'));
  const chosen = boxes.find(({ id }) => id === choice)?.id;
  const tab = view.get('tab') ?? (chosen ? 'node' : 'workflow');
  const choose = (node?: string) => {
    setChoice(node);
    view.set({ node, tab: null });
  };
  const fit = () => void flow.fitView(fitting);
  const shared = { definition, parts, change, problems: boxes.length > 0 ? (check.data?.problems ?? []) : [] };

  const add = (part: Part, dropped?: XYPosition) => {
    const [next, id] = added(definition, part);
    const kept = draft.places.filter(([other]) => boxes.some((box) => box.id === other));
    const lowest = kept.map(([, place]) => place).toSorted((one, other) => other.y - one.y)[0];
    const place = dropped ?? (lowest ? { x: lowest.x, y: lowest.y + 2 * size.height } : { x: 0, y: 0 });
    change(() => ({ definition: next, places: [...kept, [id, place]] }));
    choose(id);
    if (!dropped || !definition.graph) fit();
  };
  const tidy = () => {
    change(() => ({ places: placesOf(definition) }));
    fit();
  };
  const actions = (
    <>
      <Button
        variant="ghost"
        disabled={!discard}
        onClick={() => {
          discard?.();
          fit();
        }}
      >
        Discard draft
      </Button>
      <Button icon={Undo2} aria-label="Undo" disabled={!undo} onClick={undo} />
      <Button icon={LayoutGrid} disabled={!definition.graph || boxes.length === 0} onClick={tidy}>
        Tidy up
      </Button>
      <Button variant="primary" icon={FileCode} onClick={() => view.set({ tab: 'yaml' })}>
        Export
      </Button>
    </>
  );
  return (
    <Page
      title={name || 'Untitled'}
      parent={parent}
      badge={
        <span role="status" className="row">
          {boxes.length > 0 && <Verdict check={check} />}
        </span>
      }
      actions={actions}
    >
      {outdated && (
        <Notice>
          The gateway&apos;s {base?.name} has changed since this draft began. Discard the draft to start from it.
        </Notice>
      )}
      <div className="workbench editor" data-tab={tab}>
        <Palette parts={parts} onAdd={add} />
        <section className="card board" aria-label="Graph">
          <Board draft={draft} {...shared} chosen={chosen} choose={choose} onAdd={add} />
          {boxes.length > 0 && <Problems check={check} choose={choose} />}
        </section>
        <section className="card inspector" aria-label="Inspector">
          <Tabs label="Panel" name="tab" current={tab} options={{ workflow: 'Workflow', node: 'Node', yaml: 'YAML' }} />
          <div className="card-body stack">
            {tab === 'workflow' && <WorkflowForm name={name} {...shared} />}
            {tab === 'yaml' && <Export check={check} name={name} />}
            {tab === 'node' && !chosen && <Empty title="Choose a node" />}
            {tab === 'node' && chosen && (
              <>
                <NodeForm key={chosen} id={chosen} choose={choose} {...shared} />
                <div>
                  <Button
                    variant="danger"
                    icon={Trash2}
                    onClick={() => {
                      change(() => ({ definition: removed(definition, chosen) }));
                      choose();
                    }}
                  >
                    Remove node
                  </Button>
                </div>
              </>
            )}
          </div>
        </section>
      </div>
    </Page>
  );
}

export function Editor() {
  const from = useView().get('from');
  const workflows = useWorkflows();
  const parts = useQuery({ queryKey: ['workflow-parts'], queryFn: () => dataOf(api.GET('/agents/workflows/parts')) });
  const base = workflows.data?.find(({ name }) => name === from);
  return (
    <Loaded query={{ data: workflows.data && parts.data, error: workflows.error ?? parts.error }}>
      {({ items }) =>
        from && !base?.editable ? (
          <Empty icon={Lock} title={`gateway.yaml has no pipeline, graph or debate named ${from}`} />
        ) : (
          <ReactFlowProvider key={from} nodeOrigin={[0.5, 0.5]}>
            <Workbench base={base} all={items} />
          </ReactFlowProvider>
        )
      }
    </Loaded>
  );
}
