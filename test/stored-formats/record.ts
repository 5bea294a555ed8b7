// Records what a build stores: npm run record-formats -- <version> [path to its main.js]
import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Gate } from '../support/backend.js';
import { type Answer, type Client, until } from '../support/client.js';
import { startPostgres } from '../support/postgres.js';
import { startRedis } from '../support/redis.js';
import { fixtures, save, type Servers } from './snapshot.js';
import { attachment, hasKnowledge, keyed, longInteger, recordedAt, startWorld, summary, type World } from './world.js';

const [version = '', main = 'dist/main.js'] = process.argv.slice(2);
assert.match(version, /^\d+\.\d+\.\d+$/, 'Give the version to record, such as 0.2.0.');

async function dataOf(reply: Promise<Answer>, status = 200) {
  const answer = await reply;
  assert.equal(answer.status, status, answer.text);
  return answer.data;
}

async function finishedSession(gateway: Client, { upstream, backend }: World) {
  const ask = (content: string, more = {}) =>
    dataOf(gateway.query({ session_id: 'finished', user_id: 'ann', content, ...more }));
  await ask('CALL write_state {"name":"colour","value":"蓝色"}');
  for (let turn = 1; !JSON.stringify(upstream.requests.at(-1)).includes(summary); turn++) {
    assert.ok(turn < 10, 'No summary was made.');
    await ask('About the kettle. '.repeat(200));
  }
  const data = Buffer.from(attachment).toString('base64');
  const attached = await ask('My receipt.', { attachments: [{ type: 'file', name: 'receipt.txt', data }] });
  backend.handler = () => ({ body: { parcel: BigInt(longInteger) } });
  const finished = await ask(`CALL look_up {"order":${longInteger}}`, { metadata: { ticket: BigInt(longInteger) } });
  backend.handler = () => undefined;
  return { attached: attached.run_id, finished: finished.run_id };
}

async function waitingRuns(gateway: Client) {
  const wait = (agent: string) =>
    dataOf(
      gateway.query({ agent, session_id: agent, user_id: 'ann', content: `CALL pay_out {"order":"${agent}"}` }),
      202,
    );
  const [approval, workflow] = [await wait('shop'), await wait('flow')];
  return { approval: approval.pending[0].id, workflowApproval: workflow.pending[0].id };
}

/** The write holds the only worker, so the run after it stays in the queue. */
async function unfinishedRuns(gateway: Client, { backend }: World) {
  const queue = async (order: string) => {
    const body = { session_id: order, user_id: 'ann', content: `CALL refund {"order":"${order}"}` };
    return (await dataOf(gateway.post('/agent/runs', body), 202)).run_id;
  };
  const write = new Gate();
  backend.handler = write.before(undefined);
  const killed = await queue('killed');
  await write.reached;
  const queued = await queue('queued');
  assert.equal((await dataOf(gateway.get(`/runs/${queued}`))).status, 'queued');
  return { killed, queued };
}

async function knowledge(gateway: Client) {
  const documents = [
    { id: 'refunds', title: 'Refunds', text: 'Refunds take five days.', metadata: { region: 'eu' } },
    { id: 'delivery', title: 'Delivery', text: 'Parcels leave on Monday. 包裹周一发出。' },
  ];
  await dataOf(gateway.post('/knowledge/policies/documents', { documents }));
  await dataOf(
    gateway.query({ agent: 'friend', user_id: 'bob', content: 'CALL remember {"fact":"Bob is vegetarian."}' }),
  );
  return ['/knowledge/policies/documents', '/knowledge/policies/documents/refunds', '/user-data/bob/memories'];
}

async function evaluation(gateway: Client) {
  const cases = ['Noted.', 'Something else.'].map((text, id) => ({ input: `Case ${id}`, expected_output: text }));
  const { id } = await dataOf(gateway.post('/evaluations', { cases }), 202);
  await until(async () => (await gateway.get(`/evaluations/${id}`)).data.status === 'completed');
  return ['/evaluations', `/evaluations/${id}`, `/evaluations/${id}/cases`];
}

/** Totals and logs are stored every five seconds, and no route says when. */
async function storedInsights(gateway: Client) {
  await new Promise((resolve) => setTimeout(resolve, 6000));
  const { runs } = await dataOf(gateway.get('/insights/overview?window=24h'));
  const { items } = await dataOf(gateway.get('/insights/logs?level=warn'));
  assert.ok(items.length > 0, 'Nothing was logged.');
  return { totals: runs.total, logLine: items.at(-1) };
}

async function record(name: string, servers: Servers) {
  const world = await startWorld(version);
  try {
    const gateway = await world.startGateway(resolve(main), recordedAt, servers);
    const paths = hasKnowledge(version) ? await knowledge(gateway) : [];
    const notes: any = {};
    if (!servers.KNOWLEDGE_DATABASE_URL) {
      Object.assign(notes, await finishedSession(gateway, world), await waitingRuns(gateway));
      world.hooks.handler = () => ({ status: 503 });
      notes.keyed = (await dataOf(gateway.query(...keyed))).run_id;
      notes.webhook = (await until(() => world.hooks.ledger.find(({ body }) => body.includes(notes.keyed)))).body;
      if (hasKnowledge(version)) {
        paths.push(...(await evaluation(gateway)), `/runs/${notes.finished}/timeline`);
        Object.assign(notes, await storedInsights(gateway));
      }
      paths.push(
        ...['finished', 'attached', 'keyed'].map((run) => `/runs/${notes[run]}`),
        ...['messages', 'state'].map((part) => `/sessions/finished/${part}`),
        '/approvals',
      );
      Object.assign(notes, await unfinishedRuns(gateway, world));
      notes.audit = (await dataOf(gateway.get('/audit'))).items;
    }
    const replies: string[] = [];
    for (const path of paths) {
      const { status, text } = await gateway.get(path);
      assert.equal(status, 200, text);
      replies.push(`{"path":${JSON.stringify(path)},"reply":${text}}\n`);
    }
    await gateway.kill();
    const texts = { 'notes.jsonl': `${JSON.stringify(notes)}\n`, 'replies.jsonl': replies.join('') };
    await save(join(fixtures, version, name), world.data, servers, texts);
    console.log(`Recorded ${version}/${name}`);
  } finally {
    await world.close();
  }
}

const redis = await startRedis();
const postgres = hasKnowledge(version) ? await startPostgres() : undefined;
try {
  rmSync(join(fixtures, version), { recursive: true, force: true });
  await record('embedded', {});
  await record('redis', { REDIS_URL: redis.url });
  if (postgres) await record('postgres', { KNOWLEDGE_DATABASE_URL: postgres.url });
} finally {
  await Promise.all([redis.close(), postgres?.close()]);
}
