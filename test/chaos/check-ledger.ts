import { approvalLimit } from './plan.js';
import type { Stage } from './stage.js';

/** Holds what the backend did against the approvals given, and against the results in the sessions' messages. */
export function checkLedger({ backend, tally }: Stage, histories: Map<string, any[]>, repeats: Map<string, number>) {
  const runsOf = (callId: string) => 1 + (repeats.get(callId.split('.')[0]!) ?? 0);
  const paid = new Map<string, number>();
  for (const { id, amount, approvals } of backend.ledger) {
    const times = (paid.get(id) ?? 0) + 1;
    paid.set(id, times);
    const detail = `${id}: payment ${times} after ${approvals} approvals`;
    if (amount > approvalLimit && times > approvals) tally.violation('gated refund paid without an approval', detail);
    else if (times > approvals + runsOf(id)) tally.violation('refund paid twice without an approval', detail);
    else if (times > approvals + 1) tally.count('refunds paid again by a keyless turn whose reply was lost');
    else if (times > 1) tally.count('refunds paid again with an approval');
  }
  tally.count('refunds paid', backend.ledger.length);

  const results = new Map<string, string[]>([...paid.keys()].map((id) => [id, []]));
  for (const messages of histories.values()) {
    let doubted = false;
    for (const { id, status } of refundResults(messages)) {
      results.set(id, [...(results.get(id) ?? []), status]);
      if (doubted && status === 'ok' && !backend.approvals.has(id))
        tally.violation('refund after an unknown one needed no approval', id);
      doubted ||= status === 'unknown';
    }
  }
  for (const [id, statuses] of results) {
    const times = paid.get(id) ?? 0;
    const surely = statuses.filter((status) => status === 'ok').length;
    const perhaps = statuses.filter((status) => status === 'unknown' || status === 'none').length;
    if (times < surely || times > surely + perhaps)
      tally.violation('history disagrees with the ledger', `${id}: paid ${times} times, results: ${statuses}`);
  }

  for (const [id, keys] of backend.noteKeys) {
    if (keys.size > runsOf(id) || keys.has(undefined)) tally.violation('idempotent call changed its key', id);
  }
}

/** In the order stored. Last come the calls of runs that ended before they had a result. */
function refundResults(messages: any[]) {
  const open = new Map<string, string>();
  const results: { id: string; status: string }[] = [];
  for (const { tool_calls: calls, tool_call_id: callId, status } of messages) {
    for (const call of calls) if (call.name === 'refund') open.set(call.id, call.arguments.id);
    if (open.has(callId)) results.push({ id: open.get(callId)!, status });
    open.delete(callId);
  }
  return [...results, ...[...open.values()].map((id) => ({ id, status: 'none' }))];
}
