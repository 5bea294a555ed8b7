import { readFileSync } from 'node:fs';
import { backend, calling, Conversation, decide, inTurn, model, replicas, start } from '../promises/harness.js';
import { stores } from '../support/stores.js';
import { knowing, policy, sources } from './harness.js';

describe.each(stores)('a re-run, on the $name store', (store) => {
  const gateways = replicas(store, () => ({
    models: { main: model({ accepts: ['image'] }) },
    agents: {
      orders: { ask_user: true },
      clerk: { tools: ['read_state', 'write_state'] },
      boss: { tools: ['orders'] },
    },
  }));
  const rerun = async (runId: string, query = '') => (await gateways.two.post(`/runs/${runId}/rerun${query}`)).data;
  const ask = async (body: object) => (await gateways.one.query(body)).data;

  it('sends the model what the run did, and reaches no tool', async () => {
    const chat = new Conversation();
    chat.on('lookup', { body: 'early' }, { body: 'paid' }, { body: 'refunded' });
    await ask(chat.message(calling('lookup'), 'Earlier.'));
    const attachments = [{ data: readFileSync(new URL('../media/sign.png', import.meta.url), 'base64') }];
    const message = chat.message(calling('lookup'), calling('payout'), calling('lookup'), 'Paid out.');
    const { run_id, pending } = await ask({ ...message, attachments });
    await decide(gateways.one, pending[0], 'approve');
    const [sent, calls] = [chat.requests.at(-1), backend.ledger.length];
    await ask({ ...new Conversation().message('Later.'), session_id: chat.id });

    const first = await rerun(run_id);
    expect(chat.requests.at(-1)).not.toBe(sent);
    const withoutIds = (request: object) => JSON.stringify(request).replace(/"(tool_call_)?id":"[^"]*"/g, '');
    expect(withoutIds(chat.requests.at(-1))).toBe(withoutIds(sent));
    expect(withoutIds(sent)).toMatch(/Earlier.*image_url.*paid.*refunded/);
    expect(first).toMatchObject({
      same_answer: true,
      same_calls: true,
      rerun: { rehearsal: true, content: 'Paid out.' },
    });
    expect(sources(first.rerun_calls)).toEqual(['lookup ok recorded', 'payout ok recorded', 'lookup ok recorded']);
    await rerun(first.rerun.run_id);
    expect(withoutIds(chat.requests.at(-1))).toBe(withoutIds(sent));
    expect([backend.ledger.length, (await chat.runs(gateways.one)).length]).toEqual([calls, 3]);
  });

  it('says which calls have no recording, and runs reads when asked to', async () => {
    const chat = new Conversation();
    const today = calling('refund', 'refund', ['refund', { amount: 9 }], 'lookup');
    const inner = chat.message(inTurn(calling('refund'), today), 'Done.').content;
    const { run_id } = await ask({
      ...chat.message(calling(['orders', { input: inner }]), inTurn('Old.', 'New.')),
      agent: 'boss',
    });
    backend.ledger.splice(0);
    const again = await rerun(run_id);
    expect([again.same_answer, again.same_calls, backend.ledger]).toEqual([false, false, []]);
    expect(sources(again.rerun_calls).slice(1)).toEqual([
      'refund ok recorded',
      'refund not_run missing',
      'refund not_run missing',
      'lookup not_run missing',
    ]);
    await rerun(run_id, '?live_reads=true');
    expect(backend.ledger.map(({ path }) => path)).toEqual(['/lookup']);
  });

  it('starts from the variables of that time', async () => {
    const chat = new Conversation();
    const write = (value: string) =>
      ask({ ...chat.message(calling(['write_state', { name: 'city', value }])), agent: 'clerk' });
    await write('Oslo');
    const { run_id } = await ask({ ...chat.message(inTurn('Hm.', calling('read_state'))), agent: 'clerk' });
    await write('Rome');
    expect((await rerun(run_id, '?live_reads=true')).rerun_calls[0].result).toBe('{"city":"Oslo"}');
  });

  it("gets the user's answer to a question", async () => {
    const chat = new Conversation();
    const question = (words: string) => calling(['ask_user', { question: words }]);
    const { run_id } = await ask(chat.message(inTurn(question('Which?'), question('Which one?'))));
    await ask({ session_id: chat.id, content: 'The red one, phone: 13800138000' });
    expect((await rerun(run_id)).rerun_calls).toMatchObject([
      { source: 'recorded', result: 'The red one, phone: ***' },
    ]);
  });

  it('gets the knowledge and memories of that time, and is erased with its user', async () => {
    const [gateway, chat] = [await start(await store.env(), knowing()), new Conversation()];
    const remember = async (fact: string) =>
      (await gateway.query({ content: chat.message(calling(['remember', { fact }])).content, user_id: 'ann' })).data;
    const seen = () =>
      chat
        .seenByModel('user')
        .join()
        .match(/(Likes|Costs) \w+/g)!
        .sort();
    await gateway.post('/knowledge/policies/documents', policy('A message. Costs nothing.'));
    await remember('Likes tea.');
    const original = await remember('Likes gin.');
    await gateway.post('/knowledge/policies/documents', policy('A message. Costs plenty.'));

    const { rerun: again } = (await gateway.post(`/runs/${original.run_id}/rerun`)).data;
    expect([seen(), again.sources]).toEqual([['Costs nothing', 'Likes tea'], original.sources]);
    await gateway.post(`/runs/${original.run_id}/rerun?live_reads=true`);
    expect(seen()).toEqual(['Costs plenty', 'Likes tea']);
    await gateway.delete('/user-data/ann');
    expect((await gateway.get(`/runs/${again.run_id}`)).status).toBe(404);
  });
});
