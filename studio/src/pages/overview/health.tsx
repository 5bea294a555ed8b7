import { Link } from 'react-router';
import type { Schemas } from '../../api/client';
import { Card, formatCount, Notice, plural, Status, Table } from '../../ui';

/** Each model and tool once, over all replicas. */
function targetsOf(replicas: Schemas['Replica'][]) {
  const breakers = replicas.flatMap((replica) => replica.breakers);
  const queues = replicas.flatMap((replica) => replica.queues);
  const named = [...queues.map(({ model }) => ({ kind: 'model', name: model })), ...breakers];
  const targets = [...new Map(named.map((one) => [`${one.kind} ${one.name}`, one]))].map(([key, { kind, name }]) => {
    const tripped = breakers.filter((one) => one.kind === kind && one.name === name && one.state !== 'closed');
    const own = queues.filter(({ model }) => kind === 'model' && model === name);
    const sum = (field: 'active' | 'waiting' | 'limit') => formatCount(own.reduce((all, one) => all + one[field], 0));
    const state = tripped.some((one) => one.state === 'open') ? 'open' : (tripped[0]?.state ?? 'closed');
    const queue =
      own.length > 0 ? { active: `${sum('active')} / ${sum('limit')}`, waiting: sum('waiting') } : undefined;
    return { key, kind, name, state, tripped: tripped.length, queue };
  });
  return targets.sort((one, other) => other.tripped - one.tripped);
}

export function OpenBreakers({ replicas }: { replicas: Schemas['Replica'][] }) {
  const open = targetsOf(replicas).filter(({ state }) => state === 'open');
  if (open.length === 0) return null;
  return <Notice tone="bad">A breaker holds back calls to {open.map(({ key }) => key).join(', ')}.</Notice>;
}

/** The gateway stops counting there. */
const upToLimit = (count: number) => (count < 1000 ? formatCount(count) : '1,000+');

export function Health({ overview: { replicas, queued_runs, pending_approvals } }: { overview: Schemas['Overview'] }) {
  const counts = (
    <small className="muted">
      <span title={replicas.map(({ id }) => id).join('\n')}>{plural(replicas.length, 'replica')}</span> ·{' '}
      <Link to="/runs?status=queued">{upToLimit(queued_runs)} queued</Link> ·{' '}
      <Link to="/runs?status=waiting">{upToLimit(pending_approvals)} awaiting approval</Link>
    </small>
  );
  return (
    <Card title="Breakers and queues" actions={counts} flush>
      <Table
        label="Breakers and queues"
        rows={targetsOf(replicas)}
        rowKey={({ key }) => key}
        columns={[
          {
            header: 'Name',
            grow: true,
            cell: ({ name, kind }) => (
              <>
                {name} <span className="faint">{kind}</span>
              </>
            ),
          },
          {
            header: 'Breaker',
            cell: ({ state, tripped }) => (
              <>
                <Status status={state} /> {tripped > 0 && replicas.length > 1 && `on ${tripped} of ${replicas.length}`}
              </>
            ),
          },
          { header: 'Active', numeric: true, cell: ({ queue }) => queue?.active ?? '–' },
          { header: 'Waiting', numeric: true, cell: ({ queue }) => queue?.waiting ?? '–' },
        ]}
      />
    </Card>
  );
}
