import { CircleAlert, CircleCheck, Download, Info } from 'lucide-react';
import { Badge, Button, CopyButton, ErrorState, Loaded, Notice, plural, saveFile } from '../../../ui';
import type { useCheck } from './draft';

interface Props {
  check: ReturnType<typeof useCheck>;
}

export function Verdict({ check: { data, error, isPlaceholderData } }: Props) {
  if (error) return <Badge tone="bad">Not checked</Badge>;
  if (!data || isPlaceholderData) return <Badge>Checking…</Badge>;
  return data.valid ? (
    <Badge tone="good">
      <CircleCheck /> Valid
    </Badge>
  ) : (
    <Badge tone="bad">{plural(data.problems.length, 'problem')}</Badge>
  );
}

export function Problems({ check: { data, error }, choose }: Props & { choose: (id?: string) => void }) {
  const all = [...(data?.problems ?? []), ...(data?.unchecked ?? [])];
  if (error) return <ErrorState error={error} />;
  if (all.length === 0) return null;
  return (
    <ul className="problems" aria-label="Problems">
      {all.map((problem, index) => (
        <li key={index}>
          <button type="button" onClick={() => choose(problem.node ?? undefined)}>
            {data?.problems.includes(problem) ? <CircleAlert className="invalid" /> : <Info />}
            <span>
              <code className="muted">{problem.path}</code> {problem.message}
            </span>
          </button>
        </li>
      ))}
    </ul>
  );
}

export function Export({ check, name }: Props & { name: string }) {
  return (
    <Loaded query={check}>
      {({ valid, yaml }) => (
        <>
          {!valid && <Notice>The gateway would not start with this. Mend its problems first.</Notice>}
          <pre className="code yaml" aria-label="YAML" tabIndex={0}>
            {yaml}
          </pre>
          <div className="row">
            <Button
              icon={Download}
              disabled={check.isPlaceholderData}
              onClick={() => saveFile(`${name}.yaml`, new Blob([yaml]))}
            >
              Download
            </Button>
            {!check.isPlaceholderData && <CopyButton text={yaml} label="Copy the YAML" />}
          </div>
          <small className="faint">
            Put the entry under <code>agents</code> in gateway.yaml. Nothing here changes the running gateway.
          </small>
        </>
      )}
    </Loaded>
  );
}
