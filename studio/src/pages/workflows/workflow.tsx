import { Pencil, SearchX, X } from 'lucide-react';
import { useMemo } from 'react';
import { Link, useParams } from 'react-router';
import type { Schemas } from '../../api/client';
import {
  Badge,
  Button,
  Card,
  Empty,
  ErrorState,
  JsonView,
  Loaded,
  looksMasked,
  Page,
  Part,
  Status,
  TextView,
  useView,
} from '../../ui';
import { useTimeline } from '../runs/timeline';
import { arrange, Canvas } from './canvas';
import { type Definition, pictureOf, settingsOf } from './editor/definition';
import { RecentRuns, RunPanel, Start } from './run-panel';
import { badgeOf, stagesOf } from './stages';
import { editorPath, parent, useWorkflows, type Workflow } from './workflows';

const shownStages = 100;

function NodePanel({
  node,
  definition,
  run,
}: {
  node: Schemas['WorkflowNode'];
  definition: Definition;
  run?: Schemas['Run'];
}) {
  const view = useView();
  const own = run ? stagesOf(node, run).map(({ name }) => name) : [];
  const stages = run?.steps.filter(({ name }) => own.some((path) => `${name}/`.startsWith(`${path}/`))) ?? [];
  const close = <Button variant="ghost" icon={X} aria-label="Close" onClick={() => view.set({ node: null })} />;
  return (
    <Card title={node.id} actions={close}>
      <JsonView value={settingsOf(definition, node.id) ?? { agent: node.target }} />
      {stages.slice(0, shownStages).map(({ name, status, error, content, structured }, index) => (
        <Part
          key={name}
          title={name}
          note={<Status status={status} />}
          masked={looksMasked(structured ?? content)}
          folded={index > 0}
        >
          {structured ? <JsonView value={structured} /> : <TextView text={content ?? error ?? ''} />}
        </Part>
      ))}
      {stages.length > shownStages && <small className="faint">The waterfall has the other stages.</small>}
    </Card>
  );
}

function Diagram({ workflow, run, error }: { workflow: Workflow; run?: Schemas['Run']; error: Error | null }) {
  const { nodes, edges } = workflow;
  const definition = workflow.definition as Definition;
  const view = useView();
  const places = useMemo(() => arrange(nodes, edges), [nodes, edges]);
  const drawn = new Map(pictureOf(definition).boxes.map((box) => [box.id, box]));
  const boxes = nodes.map((node) => {
    const { id, kind, target } = node;
    const box = drawn.get(id) ?? {
      id,
      kind,
      title: target ?? id,
      subtitle: kind === 'lead' ? 'decides whom to ask' : kind,
    };
    return { ...box, badge: run && badgeOf(node, run, drawn.get(id)?.repeated) };
  });
  const chosen = nodes.find(({ id }) => id === view.get('node'));
  return (
    <div className="workbench">
      <section className="card" aria-label="Graph">
        <Canvas
          boxes={boxes}
          links={edges}
          places={places}
          chosen={chosen?.id}
          nodesDraggable={false}
          nodesConnectable={false}
          edgesFocusable={false}
          deleteKeyCode={null}
          onNodesChange={(changes) => {
            const selections = changes.getByType('select');
            if (selections.length > 0) view.set({ node: selections.find(({ selected }) => selected)?.id });
          }}
        />
      </section>
      <div className="stack side">
        <Start workflow={workflow} />
        <ErrorState error={error} />
        {chosen && <NodePanel node={chosen} definition={definition} run={run} />}
        {run && <RunPanel run={run} />}
        {!run && !chosen && Object.keys(definition).length > 0 && (
          <Card title="Definition">
            <JsonView value={definition} />
          </Card>
        )}
      </div>
    </div>
  );
}

export function WorkflowPage() {
  const { name = '' } = useParams();
  const workflows = useWorkflows();
  const workflow = workflows.data?.find((one) => one.name === name);
  const { data: timeline, error } = useTimeline(useView().get('run'));
  const run = timeline?.run;
  const actions = workflow && (
    <>
      <RecentRuns agent={name} run={run} />
      {workflow.editable && (
        <Link className="button" to={editorPath(name)}>
          <Pencil /> Edit
        </Link>
      )}
    </>
  );
  return (
    <Page
      title={name}
      parent={parent}
      badge={workflow && <Badge>{workflow.kind}</Badge>}
      description={workflow?.description}
      actions={actions}
    >
      <Loaded query={workflows}>
        {() =>
          workflow ? (
            <Diagram key={name} workflow={workflow} run={run} error={error} />
          ) : (
            <Empty icon={SearchX} title="There is no such workflow" />
          )
        }
      </Loaded>
    </Page>
  );
}
