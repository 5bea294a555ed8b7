import { useMutation } from '@tanstack/react-query';
import { Play } from 'lucide-react';
import { useState } from 'react';
import { useNavigate } from 'react-router';
import { request, type Schemas } from '../../api/client';
import { useAgents } from '../../api/queries';
import { Button, Card, DropZone, ErrorState, Field, formatBytes, Notice, Page } from '../../ui';
import { evaluationPath, parent } from './figures';

const example = 'input,expected_output\nWhere is order 12345?,shipped\nCan I return shoes?,30 days';

export function NewEvaluation() {
  const navigate = useNavigate();
  const agents = useAgents();
  const [file, setFile] = useState<File>();
  const [writes, setWrites] = useState(false);
  const start = useMutation({
    async mutationFn(form: FormData) {
      const body = new FormData();
      for (const [name, value] of form) if (typeof value === 'string' && value.trim()) body.set(name, value.trim());
      if (file) body.set('file', file);
      const reply = await request('/evaluations', { method: 'POST', body });
      return ((await reply.json()) as Schemas['EvaluationEnvelope']).data?.id ?? '';
    },
    onSuccess: (id) => navigate(evaluationPath(id)),
  });
  return (
    <Page title="New evaluation" parent={parent}>
      <div className="split">
        <form
          className="card card-body stack"
          onSubmit={(event) => {
            event.preventDefault();
            start.mutate(new FormData(event.currentTarget));
          }}
        >
          <DropZone
            label={file?.name ?? 'Drop a file of cases here, or choose one'}
            onFiles={([first]) => setFile(first ?? file)}
          >
            {file ? formatBytes(file.size) : 'JSON, JSON Lines or CSV'}
          </DropZone>
          <div className="form-grid">
            <Field label="Agent">
              <select name="agent">
                {agents.data?.map(({ name }) => (
                  <option key={name}>{name}</option>
                ))}
              </select>
            </Field>
            <Field label="Name">
              <input name="name" placeholder={file?.name ?? "The file's name"} />
            </Field>
            <Field label="Matching" hint="How an answer is held against the expected output.">
              <select name="match">
                {['auto', 'exact', 'contains', 'judge'].map((one) => (
                  <option key={one}>{one}</option>
                ))}
              </select>
            </Field>
            <Field label="Judge model" hint="Without one there is no hallucination rate.">
              <input name="judge" placeholder="A name under models" />
            </Field>
            <Field label="User" hint="For the cases that name none.">
              <input name="user_id" placeholder="None" />
            </Field>
          </div>
          <label className="row">
            <input
              type="checkbox"
              name="run_writes"
              value="true"
              checked={writes}
              onChange={() => setWrites(!writes)}
            />
            Really run write tools
          </label>
          {writes && <Notice>Every write without a canned result will reach its backend.</Notice>}
          <ErrorState error={start.error ?? agents.error} />
          <div>
            <Button type="submit" variant="primary" icon={Play} disabled={!file} busy={start.isPending}>
              Start
            </Button>
          </div>
        </form>
        <Card title="A file of cases">
          <span className="muted">
            Each case has an <code>input</code> and an <code>expected_output</code>. In JSON, it can also have several
            turns, expected tool calls and canned tool results.
          </span>
          <pre className="code text">{example}</pre>
        </Card>
      </div>
    </Page>
  );
}
