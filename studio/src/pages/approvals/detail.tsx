import { useQuery } from '@tanstack/react-query';
import { Link } from 'react-router';
import { api, dataOf } from '../../api/client';
import { useRoles } from '../../api/me';
import { Facts, Loaded, runPath, sessionPath, Time } from '../../ui';
import { ApprovalCard } from './approval-card';

export const refetchInterval = 3000;

/** Reads the exact arguments, which a masked run does not have. */
export function ApprovalDetail({ id }: { id: string }) {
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
