import { AuditTrail } from '../../src/access/audit.js';
import { loadSettings } from '../../src/config/settings.js';
import { createLogger, createMask } from '../../src/observability/index.js';
import { auditing } from '../../src/runs/commits/audit-facts.js';
import { RunReader } from '../../src/runs/views/reader.js';
import { unchanged, vacant, withRecord } from '../../src/runs/session/change.js';
import { append, cancel, take } from '../../src/runs/session/turns.js';
import { absentSession } from '../../src/runs/session/session.js';
import { openStore } from '../../src/store/open.js';
import { type Client, until } from '../support/client.js';
import { temporaryDirectory } from '../support/gateway.js';
import { stores } from '../support/stores.js';
import { as, bigRefund, closeAll, closedLater, everyRole, smallRefund, startShop } from './harness.js';

afterEach(closeAll);

const keys = [
  { key: 'erp', name: 'erp-backend', tenant: 'acme' },
  { key: 'ops', name: 'ops-console', tenant: 'acme', roles: ['approve', 'admin'] },
  { key: 'payroll', tenant: 'acme', roles: everyRole, agents: ['payroll'] },
  { key: 'globex', tenant: 'globex', roles: everyRole },
];

const trailOf = async (client: Client, query = '') => (await client.get(`/audit?${query}`)).data.items.reverse();

describe.each(stores)('the audit trail on the $name store', (store) => {
  async function start({ config, ...rest }: any = {}) {
    const shop = await startShop({ config: { auth: { keys }, ...config }, env: await store.env(), ...rest });
    return { shop, ann: as(shop, 'erp', 'ann'), ops: as(shop, 'ops'), boss: as(shop, 'ops', 'boss') };
  }

  it('tells the story of an approved write, masked, after its session is deleted', async () => {
    const { shop, ann, ops, boss } = await start();
    const content = 'refund {"amount":900,"order":1234567890123456789,"payee":{"mobileNo":"13800138000"}}';
    const { run_id, trace_id, pending } = (await ann.query({ session_id: 'one', content })).data;
    const path = `/approvals/${pending[0].id}`;
    expect((await boss.get(path)).text).toContain('13800138000');
    const decided = await boss.post(path, { decision: 'approve', reason: 'Checked. phone: 13800138000' });
    await boss.post(path, { decision: 'approve' });
    const deleted = await ops.delete('/sessions/one');

    const session = { tenant: 'acme', user_id: 'ann', session_id: 'one' };
    const call = { ...session, agent: 'orders', run_id, trace_id, tool: 'refund', call_id: `${run_id}-1.0` };
    const args = { amount: 900, order: 1234567890123456789n, payee: { mobileNo: '***' } };
    const by = { credential: 'ops-console', actor_id: 'boss', trace_id: decided.body.trace_id };
    expect(await trailOf(ops)).toMatchObject([
      { type: 'approval.requested', ...call, approval_id: pending[0].id, arguments: args },
      { type: 'approval.resolved', ...call, ...by, status: 'approved', reason: 'Checked. phone: ***' },
      { type: 'tool.started', ...call, arguments: args },
      { type: 'tool.finished', ...call, status: 'ok' },
      { type: 'session.deleted', ...session, credential: 'ops-console', trace_id: deleted.body.trace_id },
    ]);
    expect(shop.received).toEqual([expect.stringContaining('13800138000')]);
    expect(await trailOf(as(shop, 'globex'))).toEqual([]);
    expect(await trailOf(as(shop, 'payroll'))).toEqual([]);
  });

  it('leaves out reads and retries, and has a write of unknown outcome', async () => {
    const { ann, ops } = await start({ backend: (response: any) => response.destroy() });
    await ann.query({ content: 'lookup {}' });
    for (let attempt = 0; attempt < 2; attempt++) {
      await ann.query({ content: smallRefund }, { headers: { 'idempotency-key': 'a' } });
    }
    expect(await trailOf(ops)).toMatchObject([{ type: 'tool.started' }, { type: 'tool.finished', status: 'unknown' }]);
  });

  it('has an expiry, and outlives an expired session', async () => {
    const { ann, ops } = await start({ config: { approvals: { ttl: '100ms' }, sessions: { ttl: '2s' } } });
    const { run_id } = (await ann.query({ content: bigRefund })).data;
    await until(async () => (await ann.get(`/runs/${run_id}`)).status === 404);
    expect(await trailOf(ops)).toMatchObject([{ type: 'approval.requested' }, { status: 'expired' }]);
  });

  it('names who cancelled a run, once', async () => {
    const { ann, ops } = await start();
    const { run_id } = (await ann.query({ content: bigRefund })).data;
    for (const client of [ops, ann]) await client.post(`/runs/${run_id}/cancel`);
    expect(await trailOf(ops)).toMatchObject([
      { type: 'approval.requested' },
      { type: 'run.cancel_requested', run_id, agent: 'orders', credential: 'ops-console' },
      { type: 'approval.resolved', status: 'cancelled', credential: 'ops-console' },
    ]);
  });

  it('filters by what happened, not by what arguments say, and pages with short cursors', async () => {
    const { shop, ann, ops } = await start();
    await ann.query({ content: `refund {"amount":5,"note":"${'长'.repeat(9000)}"}` });
    await ann.query({ content: 'refund {"amount":5,"user_id":"bob"}' });
    await as(shop, 'erp', 'bob').query({ content: smallRefund, agent: 'payroll' });
    const all = await trailOf(ops);
    expect([all.length, all[0].arguments, all[0].arguments_cut.length]).toEqual([6, undefined, 4096]);
    expect(await trailOf(ops, 'user_id=bob')).toEqual(all.slice(4));
    expect(await trailOf(as(shop, 'payroll'))).toEqual(all.slice(4));
    expect(await trailOf(ops, `type=tool.finished&run_id=${all[2].run_id}`)).toEqual([all[3]]);
    const { at } = all[3];
    expect(await trailOf(ops, `since=${at}`)).toEqual(all.filter((event: any) => event.at >= at));
    expect(await trailOf(ops, `until=${at.replace('Z', '+00:00')}`)).toEqual(all.filter((event: any) => event.at < at));
    expect((await ops.get('/audit?since=2030-01-01T08:00:00')).body.message).toContain('since must be a time with');

    const paged = [];
    for (let cursor = ''; cursor !== null;) {
      expect(cursor.length).toBeLessThan(100);
      const { data } = await ops.get(`/audit?limit=1&cursor=${cursor}`);
      paged.unshift(...data.items);
      cursor = data.next_cursor;
    }
    expect(paged).toEqual(all);
  });

  it('takes an action without a session, masks before storing, and forgets after its ttl', async () => {
    const directory = temporaryDirectory();
    closedLater({ close: directory.remove });
    const env = { DATA_DIR: directory.path, ...(await store.env()) };
    const opened = await openStore(
      loadSettings({ config: {}, env, requireModel: false }).store,
      createLogger('silent'),
    );
    [opened.store, opened.jobs].forEach(closedLater);
    const read = async (tenant: string, ttlMs: number) => {
      const unmasking = new AuditTrail(opened.store, ttlMs, (value) => value);
      return (await new RunReader(opened.store, unmasking).audit({ tenant }, {}, { limit: 10 })).items;
    };
    const fact = { type: 'config.reloaded', actor: { credential: 'SIGHUP' }, arguments: { api_key: 'k' } };
    await new AuditTrail(opened.store, 60_000, createMask()).record({ ...fact, tenant: 'long' });
    await new AuditTrail(opened.store, 50, createMask()).record({ ...fact, tenant: 'brief' });
    expect(await read('long', 60_000)).toMatchObject([{ credential: 'SIGHUP', arguments: { api_key: '***' } }]);
    await until(async () => (await read('brief', 50)).length === 0);
  });
});

it('a write is unknown when its run is ended after its replica was lost', () => {
  const moment = { now: 0, leaseMs: 10, offer: { token: 't', holder: 'h' }, document: () => undefined };
  const run: any = { id: 'run', agent: 'orders', status: 'queued', trace: { traceId: 'trace' } };
  const taken = take(withRecord(unchanged(vacant), { id: 'one', runs: [run] }), moment, { kind: 'question' } as any);
  const { record, entries } = append(taken, [{ kind: 'start', step: '1.0', at: 0, tool: 'refund', effect: 'write' }]);
  const change = cancel(unchanged(record), 'run', 'requested', { ...moment, now: 1000 });
  const effects: any = { index: [] };
  const observe = auditing({ entry: (_key, fact): any => fact });
  observe(record, { ...absentSession('key'), record: change.record, log: entries }, change, effects);
  expect(effects.index).toMatchObject([{ type: 'tool.finished', tool: 'refund', status: 'unknown' }]);
});
