import './logs.css';
import { ScrollText } from 'lucide-react';
import { Link } from 'react-router';
import { api, dataOf, type Schemas } from '../../api/client';
import { stringifyJson } from '../../api/json';
import { live, usePaged } from '../../api/queries';
import {
  Badge,
  Empty,
  Facts,
  Id,
  JsonView,
  Loaded,
  More,
  Part,
  runPath,
  sessionPath,
  TextView,
  Time,
  toneOf,
  useView,
} from '../../ui';

type Line = Schemas['LogLine'];
type Filters = Partial<Record<'level' | 'text' | 'trace_id' | 'run_id' | 'session_id' | 'agent', string>>;

function Detail({ line }: { line: Line }) {
  const { run_id: run, session_id: session, trace_id: trace } = line;
  return (
    <div className="card-body stack">
      <TextView text={line.message} />
      <Facts
        facts={{
          Run: run && <Link to={runPath(run)}>{run}</Link>,
          Session: session && <Link to={sessionPath(session)}>{session}</Link>,
          Trace: trace && <Id id={trace} />,
          Agent: line.agent,
          Replica: line.replica,
        }}
      />
      <Part title="Fields" masked={line.masked.includes('fields')}>
        <JsonView value={line.fields} />
      </Part>
    </div>
  );
}

/** The cause comes first, and of a stack trace only the first line. */
const previewOf = ({ agent, fields: { error, err, ...others } }: Line) =>
  Object.entries({ error, err, agent, ...others })
    .filter(([, value]) => value !== undefined && value !== null)
    .map(([name, value]) => `${name}=${typeof value === 'string' ? value.replace(/\n.*/s, '') : stringifyJson(value)}`)
    .join(' ')
    .slice(0, 300);

/** `paused` keeps the lines still, as an opened line does. */
export function LogLines({ filters, paused }: { filters: Filters; paused?: boolean }) {
  const view = useView();
  const opened = view.get('line');
  const lines = usePaged(
    ['logs', filters],
    (cursor) => dataOf(api.GET('/insights/logs', { params: { query: { ...filters, cursor } } })),
    paused || opened ? {} : live,
  );
  return (
    <Loaded query={lines}>
      {(items) => (
        <>
          {items.length === 0 && (
            <Empty icon={ScrollText} title="No log lines">
              Only recent lines are kept here.
            </Empty>
          )}
          <ol className="log">
            {items.map((line) => (
              <li key={line.id}>
                <Link
                  to={view.link({ line: line.id === opened ? null : line.id })}
                  aria-expanded={line.id === opened}
                  replace
                  preventScrollReset
                >
                  <Time at={line.at} milliseconds />
                  <span>
                    <Badge tone={toneOf(line.level)}>{line.level}</Badge>
                  </span>
                  <span className="truncate">
                    {line.message} <span className="faint">{previewOf(line)}</span>
                  </span>
                </Link>
                {line.id === opened && <Detail line={line} />}
              </li>
            ))}
          </ol>
          <More query={lines} />
        </>
      )}
    </Loaded>
  );
}
