import { until } from '../support/client.js';
import { startRedis, type TestRedis } from '../support/redis.js';
import { describeOnRedis } from '../support/stores.js';
import { upgraded, versionsWith } from './upgrade.js';
import { attachment, hasKnowledge, keyed, longInteger, summary } from './world.js';

/** The tests of one recording share a gateway, and the last one erases what the others read. */
function opens(version: string, store: 'embedded' | 'redis') {
  let redis: TestRedis | undefined;
  const now = upgraded(version, store, async () =>
    store === 'redis' ? { REDIS_URL: (redis = await startRedis()).url } : {},
  );
  afterAll(() => redis?.close());

  const { notes } = now;
  const get = async (path: string) => (await now.gateway.get(path)).data;
  const callsFor = (order: string) => now.world.backend.ledger.filter(({ args }) => args.order === order);
  const approve = async (id: string) => (await now.gateway.post(`/approvals/${id}`, { decision: 'approve' })).data;
  const ended = (id: string) =>
    until(async () => {
      const run = await get(`/runs/${id}`);
      return run.finished_at && run;
    });

  it('keeps the audit events', async () => {
    expect(notes.audit.length).toBeGreaterThan(2);
    expect((await get('/audit')).items).toEqual(expect.arrayContaining(notes.audit.map(expect.objectContaining)));
  });

  if (hasKnowledge(version)) {
    it('keeps totals and logs', async () => {
      const { points } = (await get('/insights/overview?window=1h')).runs;
      expect(points.find(({ calls }: any) => calls > 0)).toEqual(notes.totals);
      expect((await get('/insights/logs?level=warn')).items).toContainEqual(expect.objectContaining(notes.logLine));
    });
  }

  it('continues a session with its summary, state, attachment and long integer', async () => {
    const { items } = await get('/sessions/finished/messages');
    const [{ id }] = items.flatMap((message: any) => message.attachments ?? []);
    expect((await now.gateway.get(`/runs/${notes.attached}/attachments/${id}`)).text).toBe(attachment);
    expect((await now.gateway.get('/sessions/finished/state')).text).toContain('蓝色');

    const { data } = await now.gateway.query({ session_id: 'finished', user_id: 'ann', content: 'And now?' });
    expect(data.content).toBe('Noted.');
    const prompt = now.world.upstream.requests.map((body) => JSON.stringify(body)).find((text) => /And now/.test(text));
    for (const part of [summary, attachment, `order\\":${longInteger}`, `parcel\\":${longInteger}`])
      expect(prompt).toContain(part);
  });

  it('runs an approved tool once', async () => {
    expect(callsFor('shop')).toEqual([]);
    for (const run of [await approve(notes.approval), await approve(notes.approval)])
      expect(run).toMatchObject({ status: 'completed', tool_calls: [{ name: 'pay_out', status: 'ok' }] });
    expect(callsFor('shop')).toHaveLength(1);
  });

  it('continues a workflow after its finished stage', async () => {
    const run = await approve(notes.workflowApproval);
    expect(run).toMatchObject({ status: 'completed', steps: [{ content: 'A draft.' }, { content: run.content }] });
    expect(callsFor('flow')).toHaveLength(1);
    expect(now.world.upstream.requests.filter(({ messages }) => messages[0].content.startsWith('Draft'))).toEqual([]);
  });

  it('does not repeat a write that was under way', async () => {
    expect(await ended(notes.killed)).toMatchObject({ status: 'completed', tool_calls: [{ status: 'unknown' }] });
    expect(callsFor('killed')).toEqual([]);
  });

  it('runs a queued background run once', async () => {
    expect(await ended(notes.queued)).toMatchObject({ status: 'completed', tool_calls: [{ status: 'ok' }] });
    expect(callsFor('queued')).toHaveLength(1);
  });

  it("answers an Idempotency-Key's retry with the old run", async () => {
    expect((await now.gateway.query(...keyed)).data).toMatchObject({ run_id: notes.keyed, status: 'completed' });
    expect(callsFor('keyed')).toEqual([]);
  });

  it('delivers the webhook that was refused', async () => {
    const { body } = await until(() => now.world.hooks.ledger.find(({ body }) => body.includes(notes.keyed)));
    expect(body).toBe(notes.webhook);
  });

  it("shows an old run's timeline, and lists and erases the user's sessions", async () => {
    const { steps } = await get(`/runs/${notes.finished}/timeline`);
    expect(steps.map(({ kind }: any) => kind).slice(-3)).toEqual(['model', 'tool', 'model']);
    // Nothing has written to this session since the upgrade.
    const untouched = (await get(`/runs/${notes.keyed}`)).session_id;
    const sessions = ['finished', 'shop', 'flow', 'killed', 'queued', untouched].sort();
    for (const path of ['/sessions', '/sessions?user_id=ann']) {
      const listed = (await get(path)).items.filter(({ user_id }: any) => user_id === 'ann');
      expect(listed.map(({ session_id }: any) => session_id).sort()).toEqual(sessions);
    }

    expect((await now.gateway.delete('/user-data/ann')).data).toMatchObject({ sessions: sessions.length });
    for (const id of sessions) expect((await now.gateway.get(`/sessions/${id}/messages`)).status).toBe(404);
    expect(now.gateway.logs.filter(({ level }) => level === 'error' || level >= 50)).toEqual([]);
  });
}

describe.each(versionsWith('embedded'))('the embedded store of %s', (version) => opens(version, 'embedded'));

describeOnRedis.each(versionsWith('redis'))('the Redis keys of %s', (version) => opens(version, 'redis'));
