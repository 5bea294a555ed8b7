import { useQuery } from '@tanstack/react-query';
import { MousePointerClick, ShieldCheck, TriangleAlert } from 'lucide-react';
import { Link, useParams } from 'react-router';
import { api, dataOf } from '../../api/client';
import { useRoles } from '../../api/me';
import { usePaged } from '../../api/queries';
import { AgentFilter, Card, Empty, Facts, Loaded, More, Page, runPath, sessionPath, Time, useView } from '../../ui';
import { ApprovalCard, exactly, Expiry } from './approval-card';

const refetchInterval = 3000;

function Detail({ id }: { id: string }) {
  const isAdmin = useRoles().includes('admin');
  const query = useQuery({
    queryKey: ['approvals', 'one', id],
    queryFn: () => dataOf(api.GET('/approvals/{id}', { params: { path: { id } } })),
    refetchInterval: ({ state }) => state.data?.status === 'pending' && refetchInterval,
  });
  const linked = (text: string, to: string) => <code>{isAdmin ? <Link to={to}>{text}</Link> : text}</code>;
  return (
    <div className="stack">
      <Loaded query={query}>
        {(approval) => (
          <ApprovalCard approval={approval}>
            <Facts
              facts={{
                Agent: approval.agent,
                User: approval.user_id,
                Asked: <Time at={approval.created_at} />,
                Session: linked(approval.session_id, sessionPath(approval.session_id)),
                Run: linked(approval.run_id, runPath(approval.run_id)),
              }}
            />
          </ApprovalCard>
        )}
      </Loaded>
    </div>
  );
}

/** None opens by itself, so a click can never land on a call that has just taken another's place. */
export default function Approvals() {
  const chosen = useParams()['*'];
  const view = useView();
  const agent = view.get('agent');
  const query = usePaged(
    ['approvals', 'list', agent],
    (cursor) => dataOf(api.GET('/approvals', { params: { query: { agent, cursor } } })),
    { refetchInterval },
  );
  return (
    <Page
      title="Approvals"
      description="Tool calls that wait for a person. One that expires is denied."
      actions={<AgentFilter />}
    >
      <div className="inbox">
        <Card title="Waiting" flush>
          <Loaded query={query}>
            {(items) =>
              items.length === 0 ? (
                <Empty icon={ShieldCheck} title="Nothing is waiting" />
              ) : (
                items.map(({ id, tool, warning, ...item }) => (
                  <Link
                    key={id}
                    className="inbox-item"
                    to={`/approvals/${id}${view.link({})}`}
                    aria-current={id === chosen}
                    preventScrollReset
                  >
                    <span className="row">
                      <strong className="truncate">{tool}</strong>
                      {warning && <TriangleAlert aria-label="Has a warning" />}
                      <small className="faint push">
                        <Expiry at={item.expires_at} />
                      </small>
                    </span>
                    <code className="truncate muted">{exactly(item.arguments).slice(0, 200)}</code>
                    <small className="faint truncate">
                      {item.agent}
                      {item.user_id && ` for ${item.user_id}`}
                    </small>
                  </Link>
                ))
              )
            }
          </Loaded>
          <More query={query} />
        </Card>
        {chosen ? (
          <Detail key={chosen} id={chosen} />
        ) : (
          !!query.data?.length && <Empty icon={MousePointerClick} title="Choose a call to review it" />
        )}
      </div>
    </Page>
  );
}
