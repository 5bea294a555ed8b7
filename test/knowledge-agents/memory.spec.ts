import { jest } from '@jest/globals';
import { indexRuns, userQuery } from '../../src/runs/commits/run-index.js';
import { executeTool } from '../../src/tools/execute.js';
import { maxMemories, memoryTools } from '../../src/tools/knowledge/memory-tools.js';
import { as, everyRole, jwt, token } from '../access/harness.js';
import { Gate } from '../support/backend.js';
import { type Client, until } from '../support/client.js';
import { stores } from '../support/stores.js';
import { calls, type Part, type Setting, setUp, toolsOf, using } from '../workflows/harness.js';
import { toolNamesIn } from './harness.js';

const keys = [
  { key: 'acme', tenant: 'acme', roles: everyRole },
  { key: 'globex', tenant: 'globex', roles: everyRole },
  { key: 'gateway', tenant: 'acme', roles: ['admin'], any_tenant: true },
  { key: 'plain', tenant: 'acme', roles: everyRole, agents: ['plain'] },
];

/** Makes the calls that the message's first line lists as JSON. */
const obedient: Part = (input, body) =>
  input.startsWith('[') ? (using(...JSON.parse(input.split('\n')[0]!)) as any)(input, body) : 'Answer.';

async function remembering(setting: Setting = {}) {
  const set = await setUp({
    agents: { a: { long_term_memory: true, tools: ['payout', 'refund'] } },
    parts: { a: obedient, plain: 'Answer.' },
    ...setting,
    more: { auth: { keys, jwt }, knowledge: { notes: {} }, ...setting.more },
  });
  const user = (name?: string, key = 'acme') => as(set.gateway, key, name);
  const call = async (who: Client, ...made: [string, object?][]) =>
    (await who.query({ content: JSON.stringify(made) })).data;
  const memoriesOf = async (name: string, key = 'acme') =>
    (await user(undefined, key).get(`/user-data/${encodeURIComponent(name)}/memories`)).data.items;
  const textsOf = async (name: string, key?: string) => (await memoriesOf(name, key)).map(({ text }: any) => text);
  const promptFor = async (who: Client, content: string) => {
    await who.query({ content });
    return JSON.stringify(set.upstream.requests.at(-1).messages);
  };
  return { ...set, user, ann: user('ann'), call, memoriesOf, textsOf, promptFor };
}

const remember = (fact: string, replaces?: string): [string, object] => ['remember', { fact, replaces }];

describe('long-term memory', () => {
  it('is deleted one fact at a time, and only for its own user and tenant', async () => {
    const { ann, user, call, memoriesOf, textsOf } = await remembering();
    await call(ann, remember('Likes tea.'), remember('Has a cat.'));
    const tea = (await memoriesOf('ann')).find(({ text }: any) => text === 'Likes tea.');
    const path = `/user-data/ann/memories/${tea.id}`;
    expect((await user(undefined, 'globex').delete(path)).body.error).toBe('memory_not_found');
    expect((await user().delete(path.replace('ann', 'bob'))).body.error).toBe('memory_not_found');
    expect((await user('bob').delete(path)).status).toBeGreaterThanOrEqual(400);
    expect((await ann.delete(path)).data).toEqual(tea);
    expect((await ann.delete(path)).status).toBe(404);
    expect(await textsOf('ann')).toEqual(['Has a cat.']);
  });

  it('reaches the same user in a new session after a restart, and nobody else', async () => {
    const { ann, user, call, promptFor, gateway, start, upstream } = await remembering();
    expect(toolsOf(await call(ann, remember('Ann is vegetarian.')))).toEqual(['remember ok']);
    for (const other of [user('bob'), user('ann', 'globex'), user()])
      expect(await promptFor(other, 'Is Ann vegetarian?')).not.toContain('Ann is vegetarian');
    expect(toolNamesIn(upstream.requests.at(-1))).toEqual(['payout', 'refund']);
    expect((await ann.post('/knowledge/notes/search', { query: 'vegetarian' })).data.items).toEqual([]);
    expect((await ann.post('/knowledge/_memory/search', { query: 'vegetarian' })).status).toBe(404);
    expect((await ann.get('/knowledge/_memory/documents')).status).toBe(404);
    expect((await user().get('/knowledge')).text).not.toMatch(/memor/i);
    await gateway.close();
    const again = as(await start(), 'acme', 'ann');
    expect(await promptFor(again, 'What about dinner?')).toContain('Ann is vegetarian.');
    expect((await again.query({ content: 'Hello.' })).data).toMatchObject({ sources: [], degraded: false });
  });

  it('keeps a fact once, and lets the model correct and forget it', async () => {
    const { ann, user, call, memoriesOf, textsOf } = await remembering();
    await call(ann, remember('Ann lives in Oslo.'), remember('ann  lives in OSLO'));
    const [{ id }, second] = await memoriesOf('ann');
    expect(second).toBeUndefined();
    await call(user('bob'), ['forget_memory', { id }], remember('Bob is here.', id));
    expect([await textsOf('ann'), await textsOf('bob')]).toEqual([['Ann lives in Oslo.'], []]);
    const correction = remember('Ann lives in Bergen.', id);
    expect(toolsOf(await call(ann, correction, correction))).toEqual(['remember ok', 'remember ok']);
    expect(await textsOf('ann')).toEqual(['Ann lives in Bergen.']);
    await call(ann, ['forget_memory', { id: (await memoriesOf('ann'))[0].id }]);
    expect(await textsOf('ann')).toEqual([]);
  });

  it('finds an old memory by its words among the most that a user may have, and refuses one more', async () => {
    const { ann, call, promptFor, memoriesOf, gateway } = await remembering();
    await call(ann, remember('Her cat is called Miso.'), remember('她对花生过敏。'));
    const documents = Array.from({ length: maxMemories - 2 }, (_, id) => ({
      id,
      text: 'Fact.',
      metadata: { text: 'Fact.' },
    }));
    await as(gateway, 'gateway', 'ann').post('/knowledge/_memory/documents', { documents });
    const prompt = await promptFor(ann, 'What are my cats called?');
    expect([prompt.includes('Miso'), prompt.match(/noted/g)!.length]).toEqual([true, 20]);
    expect((await call(ann, ['recall_memories', { query: '花生' }])).content).toContain('过敏');
    expect((await call(ann, remember('One more.'))).content).toContain('Forget or replace one first');
    const [{ id }] = await memoriesOf('ann');
    const last = await call(ann, remember('x'.repeat(501), id), remember('x'.repeat(500), id));
    expect([toolsOf(last), (await memoriesOf('ann')).length]).toEqual([['remember error', 'remember ok'], maxMemories]);
    expect(JSON.stringify(gateway.logs)).not.toContain('Miso');
  });
});

it('memories can be kept by a knowledge service, whose outage degrades answers and fails an erasure', async () => {
  const service = (await remembering()).gateway;
  const store: any = { env: async () => ({ KNOWLEDGE_URL: service.url, KNOWLEDGE_API_KEY: 'gateway' }) };
  const { user, call, promptFor } = await remembering({ store });
  const bo = user('bo', 'globex');
  await call(bo, remember('Likes tea.'), remember('Has a cat.'));
  expect(await promptFor(bo, 'Tea?')).toMatch(/Likes tea.*Has a cat/);
  expect((await bo.delete('/user-data/bo')).data).toMatchObject({ sessions: 2, memories: 2 });
  await service.close();
  expect((await bo.query({ content: 'Tea?' })).data).toMatchObject({ status: 'completed', degraded: true });
  expect((await bo.delete('/user-data/bo')).status).toBe(503);
  expect((await user(undefined, 'globex').get('/audit?type=user.erased')).data.items).toMatchObject([
    { status: 'error' },
    { status: 'ok' },
  ]);
});

describe.each(stores)('erasing a user on the $name store', (store) => {
  it('removes their memories, sessions, runs, approvals and media, and those of nobody else', async () => {
    const { user, call, textsOf } = await remembering({ store });
    const name = 'ann/é|1';
    const ask = async (body: object, key?: string) =>
      (await user(undefined, key).query({ user_id: name, ...body })).data;
    const fact = JSON.stringify([remember('Likes tea.')]);
    const attachments = [{ data: Buffer.from('A note.').toString('base64'), name: 'note.txt' }];
    const runs = [
      await ask({ content: fact }),
      await ask({ content: '[["payout"]]' }),
      await ask({ agent: 'plain', attachments }),
    ];
    const [{ url }] = (await user().get(`/sessions/${runs[2].session_id}/messages`)).data.items[0].attachments;
    await ask({ content: fact }, 'globex');
    const other = await call(user('ann'), remember('Likes coffee.'));

    const erase = async () => (await user().delete(`/user-data/${encodeURIComponent(name)}`)).data;
    expect(await erase()).toEqual({ user_id: name, sessions: 3, memories: 1 });
    expect(await erase()).toEqual({ user_id: name, sessions: 0, memories: 0 });
    const paths = runs.flatMap(({ run_id, session_id }) => [`/runs/${run_id}`, `/sessions/${session_id}/messages`]);
    for (const path of [...paths, url, `/approvals/${runs[1].pending[0].id}`])
      expect((await user().get(path)).status).toBe(404);
    expect((await user().get('/runs')).data.items).toMatchObject([{ run_id: other.run_id }]);
    expect([await textsOf(name), await textsOf(name, 'globex'), await textsOf('ann')]).toEqual([
      [],
      ['Likes tea.'],
      ['Likes coffee.'],
    ]);
    const audit = await user().get('/audit');
    expect(audit.data.items[0]).toMatchObject({ type: 'user.erased', user_id: name, status: 'ok' });
    expect(audit.text).not.toContain('Likes');
  });

  it('lists and reaches old sessions, however long they are kept', async () => {
    const { ann, user } = await remembering({ store, more: { sessions: { ttl: '365d' }, approvals: { ttl: '365d' } } });
    const now = Date.now.bind(Date);
    const clock = jest.spyOn(Date, 'now').mockImplementation(() => now() - 200 * 86_400_000);
    try {
      for (const content of ['Hello.', '[["payout"]]']) await ann.query({ content });
    } finally {
      clock.mockRestore();
    }
    expect((await user().get('/runs')).data.items).toHaveLength(2);
    expect((await user().get('/approvals')).data.items).toHaveLength(1);
    expect((await ann.delete('/user-data/ann')).data.sessions).toBe(2);
  });

  it('stops a run in flight, which writes no memory afterwards', async () => {
    const gate = new Gate();
    const a = () => calls(['refund'], remember('Likes tea.'));
    const { ann, textsOf } = await remembering({ store, parts: { a, plain: 'A.' }, backend: () => gate.pass() });
    const asking = ann.query({ session_id: 's', content: 'Go.' });
    await gate.reached;
    const { run_id: queued } = (await ann.post('/agent/runs', { session_id: 's', content: 'Later.' })).data;
    const erasing = ann.delete('/user-data/ann');
    // Both runs are told to stop in one commit, and the one that waits does so at once.
    await until(async () => (await ann.get(`/runs/${queued}`)).data.status === 'cancelled');
    gate.open();
    expect([(await erasing).data.sessions, (await asking).status === 200]).toEqual([1, false]);
    expect(await textsOf('ann')).toEqual([]);
  });
});

it('a run that stops waits for a memory that is being written', async () => {
  const gate = new Gate();
  const { remember: tool } = memoryTools({ list: async () => [], put: gate.pass } as any, 1000);
  const run = new AbortController();
  const context: any = { tenant: 'acme', userId: 'ann' };
  const writing = executeTool(tool, { fact: 'Likes tea.' }, context, { signal: run.signal, maxResultBytes: 1000 });
  await gate.reached;
  run.abort();
  gate.open();
  expect((await writing).status).toBe('ok');
});

it('a session that a late retry keeps alive can be found for as long as it lives', () => {
  const ttlMs = 3_600_000;
  const indexedAfter = (ageMs: number) => {
    const latest = { id: 'run', createdAt: Date.now() - ageMs };
    const record: any = { tenant: 'acme', userId: 'ann', runs: [], latest };
    const effects: any = { index: [] };
    indexRuns(ttlMs, ttlMs)(record, { key: 'key', record } as any, { ended: [] } as any, effects);
    return effects.index;
  };
  const { indexes, containing } = userQuery('acme', 'ann');
  const [entry] = indexedAfter(ttlMs / 2);
  expect([indexes.includes(entry.index), entry.member, entry.keepMs > ttlMs]).toEqual([
    true,
    `key${containing[0]}`,
    true,
  ]);
  expect(indexedAfter(0)).toEqual([]);
});

it("a user's own token reaches only that user, and a key for some agents erases nobody", async () => {
  const { ann, user, call, textsOf } = await remembering();
  await call(ann, remember('Likes tea.'));
  const bob = user(undefined, token({ sub: 'bob', roles: everyRole }));
  for (const stranger of [bob, user(undefined, 'plain')]) {
    const replies = [await stranger.get('/user-data/ann/memories'), await stranger.delete('/user-data/ann')];
    expect(replies.map(({ status }) => status)).toEqual([403, 403]);
  }
  expect((await user().delete(`/user-data/${'x'.repeat(257)}`)).status).toBe(400);
  expect(await textsOf('ann')).toEqual(['Likes tea.']);
  const own = user(undefined, token({ sub: 'ann' }));
  expect((await own.delete('/user-data/ann')).data).toMatchObject({ sessions: 1, memories: 1 });
});
