import { once } from 'node:events';
import { audit, list } from '../chaos/audit.js';
import { Caller } from '../chaos/caller.js';
import { answerTo } from '../chaos/model.js';
import { approvalLimit, type Call, plainTurn, refund } from '../chaos/plan.js';
import { hold, type Stage, startStage } from '../chaos/stage.js';
import { sendTurns, sideBySide } from '../chaos/workload.js';
import { hasRedis, startCluster, startSentinel, until } from '../support/redis.js';

const leaseMs = 2000;
const onRedis = hasRedis ? describe : describe.skip;
const message = (id: string, ...steps: Call[][]) => ({ session_id: id, content: JSON.stringify({ id, steps }) });

onRedis('two gateways on a three-node Cluster', () => {
  let cluster: Awaited<ReturnType<typeof startCluster>>;
  let stage: Stage;
  const payments = (refundId: string) => stage.backend.ledger.filter(({ id }) => id === refundId).length;

  /** A busy machine can make Redis miss a deadline, so this repeats a 503, as callers are told to. */
  const post = (replica: number, path: string, body: unknown, key?: string) =>
    until(async () => {
      const headers = key ? { 'idempotency-key': key } : undefined;
      const answer = await stage.replicas[replica]!.client!.post(path, body, { headers });
      return answer.status === 503 ? undefined : answer;
    });

  beforeAll(async () => {
    cluster = await startCluster();
    stage = await startStage({ redisUrl: cluster.url, replicas: 2, leaseMs });
  });
  afterAll(async () => {
    await stage?.close();
    await cluster?.close();
  });

  it('keeps every promise to mixed callers, with sessions on every node', async () => {
    const callers: Caller[] = [];
    await sendTurns(stage, callers, 16, () => callers.length < 200);
    await audit(stage, callers);

    expect(stage.tally.violations).toEqual([]);
    expect(stage.tally.counts['decisions: approve']).toBeGreaterThan(0);
    for (const node of cluster.nodes) expect(await node.call('DBSIZE')).toBeGreaterThan(10);
  });

  it('shares keys between replicas', async () => {
    const body = message('keyed', [refund('keyed')]);
    const [one, other] = await Promise.all([0, 1].map((replica) => post(replica, '/agent/query', body, 'key')));

    expect(one!.data.status).toBe('completed');
    expect(other!.data).toEqual(one!.data);
    expect(payments('keyed')).toBe(1);
    expect((await post(1, '/agent/query', message('elsewhere'), 'key')).status).toBe(422);
  });

  it('lists the approvals of all nodes in pages, and runs each approved call once', async () => {
    const ids = Array.from({ length: 12 }, (_, index) => `gated-${index}`);
    for (const id of ids) await post(0, '/agent/query', message(id, [refund(id, approvalLimit + 1)]), id);

    const approvals = await list(stage, '/approvals?limit=5');
    expect(approvals.map((approval) => approval.session_id).sort()).toEqual(ids.toSorted());
    expect(ids.map(payments)).toEqual(ids.map(() => 0));
    for (const { id } of approvals)
      await Promise.all([0, 1].map((replica) => post(replica, `/approvals/${id}`, { decision: 'approve' })));
    expect(ids.map(payments)).toEqual(ids.map(() => 1));
    expect(await list(stage, '/approvals')).toEqual([]);
  });

  it('continues a background run whose replica is killed in a refund, without paying again', async () => {
    const release = hold(stage.backend);
    const killed = once(stage.backend.calls, 'refund').then(([name]) =>
      stage.replicas.find((replica) => replica.name === name)!.kill(),
    );
    const turn = { ...plainTurn('killed', 'killed', [refund('killed')]), route: 'runs' } as const;
    const { run } = await new Caller(stage, turn).finish();
    await killed;
    release();

    expect(run).toMatchObject({ content: answerTo('killed', 0), tool_calls: [{ name: 'refund', status: 'unknown' }] });
    expect(payments('killed')).toBe(1);
    expect(await list(stage, '/runs?session_id=killed')).toEqual([run]);
  });
});

onRedis('two gateways on Sentinel', () => {
  let sentinel: Awaited<ReturnType<typeof startSentinel>>;
  let stage: Stage;

  beforeAll(async () => {
    sentinel = await startSentinel();
    stage = await startStage({ redisUrl: sentinel.url, replicas: 2, leaseMs });
  });
  afterAll(async () => {
    await stage?.close();
    await sentinel?.close();
  });

  it('serves again after the primary is killed in the middle of refunds, and pays none twice', async () => {
    const { backend, tally } = stage;
    const callers: Caller[] = [];
    let enough = Infinity;
    const sending = sideBySide(24, async () => {
      while (callers.length < enough) {
        const id = `refund-${callers.length}`;
        const caller = new Caller(stage, plainTurn(id, id, [refund(id)]));
        callers.push(caller);
        await caller.finish();
      }
    });
    try {
      await until(() => backend.ledger.length >= 100, 120_000);
      await once(backend.calls, 'refund');
      await sentinel.failover();
    } finally {
      enough = callers.length + 100;
      await sending;
    }

    expect(tally.violations).toEqual([]);
    expect(tally.counts['retries: store_unavailable']).toBeGreaterThan(0);
    const paid = backend.ledger.map(({ id }) => id);
    expect(paid).toEqual([...new Set(paid)]);
    for (const { turn, run } of callers) {
      expect(run).toMatchObject({ status: 'completed', tool_calls: [{ name: 'refund' }] });
      if (run.tool_calls[0].status === 'ok') expect(paid).toContain(turn.script.id);
    }
    expect(callers.slice(-50).some(({ run }) => run.tool_calls[0].status === 'ok')).toBe(true);
  });
});
