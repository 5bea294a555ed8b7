import { until } from '../support/redis.js';
import { eventName } from './backend.js';
import { Caller } from './caller.js';
import { checkHistory } from './check-history.js';
import { checkLedger } from './check-ledger.js';
import { plainTurn } from './plan.js';
import type { Stage } from './stage.js';
import { sideBySide } from './workload.js';

const settleMs = 90_000;

/** Every page of a list, from the first replica that is up. */
export async function list({ replicas }: Stage, path: string) {
  const items: any[] = [];
  for (let cursor = ''; ;) {
    const { data } = await until(async () => {
      const answer = await replicas.find(({ client }) => client)!.client!.get(path + cursor);
      return answer.status === 503 ? undefined : answer;
    });
    items.push(...(data?.items ?? []));
    if (!data?.next_cursor) return items;
    cursor = `${path.includes('?') ? '&' : '?'}cursor=${data.next_cursor}`;
  }
}

/** Once the faults are over: adds to the tally every promise that the ledger or the public API shows broken. */
export async function audit(stage: Stage, callers: Caller[]) {
  const { tally, model } = stage;
  const sessions = [...new Set(callers.map(({ turn }) => turn.session))];
  const histories = new Map<string, any[]>();
  const everyone = [...callers];
  tally.count('sessions', sessions.length);
  await sideBySide(32, async () => {
    for (let session; (session = sessions.pop());) {
      const last = await new Caller(stage, plainTurn(session, `${session}-last`)).finish();
      if (last.run?.status !== 'completed') tally.violation('session unusable', session);
      everyone.push(last);
      histories.set(session, await list(stage, `/sessions/${session}/messages?stages=true`));
    }
  });

  const runs = new Map((await list(stage, '/runs')).map((run) => [run.run_id, run]));
  for (const run of runs.values()) {
    if (!run.finished_at) tally.violation('run never ended', `${run.run_id} of ${run.session_id} is ${run.status}`);
    for (const { name, status } of run.tool_calls) if (name === 'refund') tally.count(`refund results: ${status}`);
  }
  const repeats = checkHistory(tally, everyone, histories, runs);
  checkLedger(stage, histories, repeats);
  for (const reason of model.invalidHistories) tally.violation('invalid history sent to the model', reason);
  await checkWebhooks(stage, [...runs.values()], callers);
}

async function checkWebhooks({ backend, tally }: Stage, runs: any[], callers: Caller[]) {
  const approvals = callers.flatMap(({ approvalIds }) => [...approvalIds]);
  let missing = [
    ...runs.filter((run) => run.finished_at).map((run) => eventName('run.finished', run)),
    ...approvals.flatMap((id) => ['approval.requested', 'approval.resolved'].map((type) => eventName(type, { id }))),
  ];
  tally.count('webhooks expected', missing.length);
  const allCame = () => (missing = missing.filter((name) => !backend.webhooks.has(name))).length === 0;
  await until(allCame, settleMs).catch(() => missing.forEach((name) => tally.violation('webhook lost', name)));
}
