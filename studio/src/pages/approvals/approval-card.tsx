import './approvals.css';
import { useMutation } from '@tanstack/react-query';
import { Check, ShieldCheck, X } from 'lucide-react';
import { type ReactNode, useEffect, useState } from 'react';
import { api, ApiError, type Schemas } from '../../api/client';
import { stringifyJson } from '../../api/json';
import { useRoles } from '../../api/me';
import { queryClient } from '../../api/queries';
import { Button, ErrorState, Facts, formatDuration, Notice, Status, TextView, Time } from '../../ui';

export type Approval = Schemas['Approval'];

/** Nothing is folded or rounded, and characters that hide or reorder text are spelt out. */
export function exactly(value: unknown, indent?: number): string {
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return stringifyJson(value, indent).replace(/[\p{Cf}\p{Zl}\p{Zp}]/gu, (one) => one.split('').map(escaped).join(''));
}

export function Expiry({ at }: { at: string }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  const left = Date.parse(at) - now;
  return (
    <time dateTime={at} title={at}>
      {left >= 1000 ? `Expires in ${formatDuration(left - (left % 1000))}` : 'Expired'}
    </time>
  );
}

interface Props {
  approval: Approval;
  onDecided?: () => void;
  children?: ReactNode;
}

function Decision({ approval: { id }, onDecided }: Props) {
  const [reason, setReason] = useState('');
  const decide = useMutation({
    mutationFn: (decision: 'approve' | 'deny') =>
      api
        .POST('/approvals/{id}', {
          params: { path: { id } },
          body: { decision, reason: reason.trim() || undefined, wait_seconds: 0 },
        })
        .catch((error: unknown) => {
          // The decision stands when it is the continued run that failed.
          if (!(error instanceof ApiError && error.envelope?.data?.status === 'failed' && error.status !== 409))
            throw error;
        }),
    onSuccess: onDecided,
    onSettled: () => queryClient.invalidateQueries({ queryKey: ['approvals'] }),
  });
  const button = (decision: 'approve' | 'deny') => ({
    busy: decide.isPending && decide.variables === decision,
    disabled: decide.isPending || decide.isSuccess,
    onClick: () => decide.mutate(decision),
  });
  if (!useRoles().includes('approve')) return <span className="muted">Deciding needs the approve role.</span>;
  return (
    <>
      <ErrorState error={decide.error} />
      <div className="row wrap decision">
        <input
          aria-label="Reason"
          placeholder="Reason (optional). The model reads a denial's."
          maxLength={2000}
          value={reason}
          onChange={(event) => setReason(event.target.value)}
        />
        <Button variant="danger" icon={X} {...button('deny')}>
          Deny
        </Button>
        <Button variant="primary" icon={Check} {...button('approve')}>
          Approve
        </Button>
      </div>
    </>
  );
}

export function ApprovalCard({ approval, onDecided, children }: Props) {
  const { tool, status, warning, reasoning, decided_at: decidedAt } = approval;
  return (
    <section className="card approval" aria-label={`Approval of ${tool}`}>
      <header>
        <div className="row">
          <ShieldCheck />
          <h2 className="truncate">{tool}</h2>
          <Status status={status} />
        </div>
        <small className="muted">{status === 'pending' && <Expiry at={approval.expires_at} />}</small>
      </header>
      <div className="card-body stack">
        {warning && <Notice>{warning}</Notice>}
        <div className="field">
          <h3>Arguments, exactly as they are sent</h3>
          <pre className="code text">{exactly(approval.arguments, 2)}</pre>
        </div>
        {reasoning && (
          <div className="field">
            <h3>The model&apos;s reasoning</h3>
            <TextView text={reasoning} />
          </div>
        )}
        {children}
        {status === 'pending' ? (
          <Decision key={approval.id} approval={approval} onDecided={onDecided} />
        ) : (
          <Facts
            facts={{ Decided: decidedAt && <Time at={decidedAt} />, By: approval.decided_by, Reason: approval.reason }}
          />
        )}
      </div>
    </section>
  );
}
