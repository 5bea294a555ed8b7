import './workflows.css';
import { Plus, Workflow } from 'lucide-react';
import { Link, Route, Routes } from 'react-router';
import { Badge, Card, Empty, Page, QueryTable } from '../../ui';
import { Editor } from './editor/editor';
import { WorkflowPage } from './workflow';
import { editorPath, useWorkflows } from './workflows';

function List() {
  const create = (
    <Link className="button primary" to={editorPath()}>
      <Plus /> New workflow
    </Link>
  );
  return (
    <Page title="Workflows" description="Agents that ask other agents." actions={create}>
      <Card flush>
        <QueryTable
          label="Workflows"
          query={useWorkflows()}
          rowKey={({ name }) => name}
          to={({ name }) => `/workflows/view/${name}`}
          empty={
            <Empty icon={Workflow} title="No workflows yet">
              Draw one, and paste its YAML into gateway.yaml.
            </Empty>
          }
          columns={[
            { header: 'Name', cell: ({ name }) => <strong>{name}</strong> },
            { header: 'Kind', cell: ({ kind }) => <Badge>{kind}</Badge> },
            {
              header: 'Description',
              grow: true,
              cell: ({ description }) => <span className="muted">{description}</span>,
            },
            {
              header: 'Uses',
              cell: ({ nodes }) => [...new Set(nodes.map(({ id, target }) => target ?? id))].join(', '),
            },
            { header: 'Nodes', numeric: true, cell: ({ nodes }) => nodes.length },
          ]}
        />
      </Card>
    </Page>
  );
}

export default function Workflows() {
  return (
    <Routes>
      <Route path="editor" Component={Editor} />
      <Route path="view/:name" Component={WorkflowPage} />
      <Route path="*" Component={List} />
    </Routes>
  );
}
