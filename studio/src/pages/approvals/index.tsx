import { MousePointerClick, ShieldCheck, TriangleAlert } from 'lucide-react';
import { Link, useParams } from 'react-router';
import { api, dataOf } from '../../api/client';
import { usePaged } from '../../api/queries';
import { AgentFilter, Card, Empty, Loaded, More, Page, useView } from '../../ui';
import { exactly, Expiry } from './approval-card';
import { ApprovalDetail, refetchInterval } from './detail';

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
          <div className="pinned">
            <ApprovalDetail key={chosen} id={chosen} />
          </div>
        ) : (
          !!query.data?.length && <Empty icon={MousePointerClick} title="Choose a call to review it" />
        )}
      </div>
    </Page>
  );
}
