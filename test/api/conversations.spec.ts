import { streamedText, until } from '../support/client.js';
import { stores } from '../support/stores.js';
import { chunk, openStream } from '../support/upstream.js';
import {
  expectError,
  hang,
  hold,
  instructions,
  lookUp,
  messagesOf,
  newSession,
  rolesOf,
  sessionPath,
  useShop,
} from './shop.js';

const isoTime = expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$/);

describe.each(stores)('on the $name store', (store) => {
  const shop = useShop(store, {
    priced: { model: 'priced' },
    personal: { tools: ['list_orders'] },
    shipping: { tools: ['ship_order'] },
  });
  let session_id: string;
  beforeEach(() => void (session_id = newSession()));

  const runsOf = async (id: string) => (await shop.gateway.get(`/runs?session_id=${id}`)).data.items;
  const untilRun = (status: string) => until(async () => (await runsOf(session_id))[0]?.status === status);

  describe('a query', () => {
    it('calls a tool and answers in one envelope', async () => {
      shop.script(lookUp(), 'It has shipped.');
      const metadata = { ticket: 'T-1' };
      const { status, headers, body } = await shop.gateway.query({
        session_id,
        agent: 'priced',
        content: 'Where is order 12345?',
        metadata,
      });

      expect(status).toBe(200);
      expect(body).toEqual({ code: 0, message: 'ok', trace_id: headers['x-trace-id'], data: expect.anything() });
      expect(body.data).toMatchObject({
        run_id: expect.any(String),
        session_id,
        agent: 'priced',
        status: 'completed',
        content: 'It has shipped.',
        attachments: [],
        structured: null,
        sources: [],
        tool_calls: [{ name: 'get_order', status: 'ok' }],
        pending: [],
        steps: [],
        metadata,
        created_at: isoTime,
        finished_at: isoTime,
        error: null,
        usage: { input_tokens: 20, output_tokens: 10, cost: expect.closeTo(0.04) },
        degraded: false,
      });
      expect(shop.calls.map(({ url }) => url)).toEqual(['/orders/12345']);
      expect(shop.prompt[0]).toEqual({ role: 'system', content: instructions });
      expect(shop.prompt.at(-1)).toMatchObject({ role: 'tool', content: '{"status":"shipped"}' });
      expect((await shop.gateway.get(`/runs/${body.data.run_id}`)).data).toEqual(body.data);
    });

    it('makes up a session, which later queries and streams continue', async () => {
      shop.script(lookUp(), 'It has shipped.', 'On Monday.', 'You are welcome.');
      const { session_id, agent } = (await shop.gateway.query({ content: 'Where is order 12345?' })).data;
      await (
        await shop.gateway.stream('/agent/stream', { session_id, content: 'When?' })
      ).done;
      await shop.gateway.query({ session_id, content: 'Thanks.' });

      expect(agent).toBe('orders');
      expect(shop.prompt.slice(1)).toMatchObject([
        { role: 'user', content: expect.stringContaining('Where is order 12345?') },
        { role: 'assistant', tool_calls: [{ function: { name: 'get_order' } }] },
        { role: 'tool', content: '{"status":"shipped"}' },
        { role: 'assistant', content: 'It has shipped.' },
        { role: 'user', content: expect.stringContaining('When?') },
        { role: 'assistant', content: 'On Monday.' },
        { role: 'user', content: expect.stringContaining('Thanks.') },
      ]);
      expect((await shop.gateway.query({ content: 'Where is order 12345?' })).data.session_id).not.toBe(session_id);
      expect(rolesOf(shop.prompt)).toEqual(['system', 'user']);
    });

    it('streams its steps, and closes with the envelope', async () => {
      shop.script({ ...lookUp(), reasoning: 'I should look.' }, 'It has shipped.');
      const stream = await shop.gateway.stream('/agent/stream', { session_id, content: 'Where is order 12345?' });
      const events = await stream.done;
      const { data: envelope } = events.at(-1)!;

      expect(events.map(({ event }) => event).join(' ')).toMatch(
        /^run.started (thinking.delta )+tool.started tool.finished (text.delta )+run.finished$/,
      );
      expect(streamedText(events)).toBe('It has shipped.');
      expect(events[0]!.data).toEqual({ run_id: envelope.data.run_id, session_id, agent: 'orders' });
      expect(events.find(({ event }) => event === 'tool.finished')).toMatchObject({
        id: expect.any(String),
        data: { name: 'get_order', status: 'ok' },
      });
      expect(envelope).toMatchObject({ code: 0, trace_id: stream.headers['x-trace-id'] });
      expect(envelope.data).toEqual((await shop.gateway.get(`/runs/${envelope.data.run_id}`)).data);
    });

    it('answers 202 past wait_seconds, and runs on', async () => {
      const model = hold('Late.');
      shop.script(model);
      const { status, body } = await shop.gateway.query({ session_id, content: 'Take your time.', wait_seconds: 0.05 });
      expect([status, body.code, body.data.status, body.data.content]).toEqual([202, 0, 'running', null]);
      model.release.open();
      await untilRun('completed');
      expect((await shop.gateway.get(`/runs/${body.data.run_id}`)).data.content).toBe('Late.');
    });

    it('takes a bound argument from the caller, and is refused without it', async () => {
      const query = { session_id, agent: 'personal', content: 'My orders?' };
      expectError(await shop.gateway.query(query), 'missing_caller_value', /user_id/);
      expect(shop.upstream.requests).toEqual([]);

      shop.script({ calls: [{ name: 'list_orders' }] }, 'You have one.');
      await shop.gateway.query({ ...query, user_id: 'ann' });
      expect(shop.calls.map(({ url }) => url)).toEqual(['/orders?customer=ann']);
      expect(JSON.stringify(shop.upstream.requests[0].tools)).not.toContain('customer');
    });

    it('keeps every digit of long integers', async () => {
      const [user, depot, order, parcel] = [
        9007199254740993n,
        -9223372036854775807n,
        9007199254740995n,
        9007199254740997n,
      ];
      shop.script({ calls: [{ name: 'ship_order', arguments: `{"order_id":${order}}` }] }, 'Sent.');
      shop.serve = () => `{"parcel":${parcel}}`;
      const query = { session_id, agent: 'shipping', content: 'Ship it.', user_id: user, metadata: { depot } };
      const { data } = await shop.gateway.query(query);

      expect([data.user_id, String(data.metadata.depot)]).toEqual([`${user}`, `${depot}`]);
      expect((await shop.gateway.get(`/runs/${data.run_id}`)).text).toContain(`{"depot":${depot}}`);
      expect(shop.calls[0]!.body).toContain(`"order_id":${order}`);
      expect(shop.calls[0]!.body).toContain(`"depot":${depot}`);
      expect((await shop.gateway.get(`${sessionPath(session_id)}/messages`)).text).toContain(`{"order_id":${order}}`);
      const prompt = await shop.expectNextTurn(session_id, shop.gateway.with({ 'x-user-id': `${user}` }));
      expect(prompt[2].tool_calls[0].function.arguments).toBe(`{"order_id":${order}}`);
      expect(prompt[3].content).toBe(`{"parcel":${parcel}}`);
    });

    it('keeps odd text as it is', async () => {
      const content = ' 退款\u0000😀\r\n\u2028"\\ ${HOME} {user_id} <|endoftext|> ';
      shop.script(content);
      expect((await shop.gateway.query({ session_id, content })).data.content).toBe(content);
      expect(shop.prompt[1].content).toContain(content);
      expect(await messagesOf(shop.gateway, session_id)).toMatchObject([{ content }, { content }]);
    });

    it('answers a text that was cut in the middle of an emoji', async () => {
      expect((await shop.gateway.query({ session_id, content: 'Thanks \ud83d' })).status).toBe(200);
      await shop.expectNextTurn(session_id);
    });
  });

  describe('history', () => {
    it('lists what was said, oldest first, in pages of any size', async () => {
      shop.script(lookUp(), 'It has shipped.', 'On Monday.');
      const first = (await shop.gateway.query({ session_id, content: 'Where?' })).data.run_id;
      const second = (await shop.gateway.query({ session_id, content: 'When?' })).data.run_id;
      const all = await messagesOf(shop.gateway, session_id);
      expect(all).toMatchObject([
        { role: 'user', content: 'Where?', sender: 'user', receiver: 'orders', run_id: first, created_at: isoTime },
        { role: 'assistant', tool_calls: [{ name: 'get_order', arguments: { order_id: '12345' } }], run_id: first },
        { role: 'tool', content: '{"status":"shipped"}', status: 'ok', tool_call_id: all[1].tool_calls[0].id },
        { role: 'assistant', content: 'It has shipped.', sender: 'orders', receiver: 'user', run_id: first },
        { role: 'user', content: 'When?', run_id: second },
        { role: 'assistant', content: 'On Monday.', run_id: second },
      ]);

      for (const limit of [1, 2, 3, 4, 6, 7]) {
        const pages = [];
        for (let cursor = ''; cursor !== null;) {
          const { data } = await shop.gateway.get(
            `${sessionPath(session_id)}/messages?limit=${limit}&cursor=${cursor}`,
          );
          pages.push(data.items);
          cursor = data.next_cursor;
        }
        expect(pages.flat()).toEqual(all);
        expect(pages).toHaveLength(Math.ceil(all.length / limit));
      }
    });

    it('gives 100 messages a page by default', async () => {
      shop.script({ calls: Array.from({ length: 100 }, (_, order) => lookUp(`${order}`).calls[0]!) }, 'All shipped.');
      await shop.gateway.query({ session_id, content: 'Check them all.' });
      const { data } = await shop.gateway.get(`${sessionPath(session_id)}/messages`);
      const rest = await shop.gateway.get(`${sessionPath(session_id)}/messages?cursor=${data.next_cursor}`);
      expect([data.items.length, rest.data.items.length, rest.data.next_cursor]).toEqual([100, 3, null]);
    });

    it.each([
      ['256 letters', 'a'.repeat(256)],
      ['256 Chinese characters', '单'.repeat(256)],
      ['256 emoji', '😀'.repeat(256)],
      ['slashes', '/acme/7/../messages/'],
      ['what URLs and Redis give a meaning', '100% a+b?c=d#e;f %2F {tag}:*\n'],
      ['the name of a built-in property', '__proto__'],
      ['a number', 42],
      ['zero', 0],
      ['a long integer', '9007199254740993'],
    ])('takes %s as a session id', async (kind, id) => {
      const sent = kind === 'a long integer' ? BigInt(id) : id;
      expect((await shop.gateway.query({ session_id: sent, content: 'Remember me.' })).data.session_id).toBe(`${id}`);
      expect(await shop.expectNextTurn(`${id}`)).toHaveLength(4);
      expect(await messagesOf(shop.gateway, id)).toHaveLength(4);
      expect((await shop.gateway.delete(sessionPath(id))).data).toEqual({ session_id: `${id}`, deleted: true });
    });
  });

  describe('deleting a session', () => {
    it('removes its messages and runs, frees its id, and leaves others alone', async () => {
      const { run_id } = (await shop.gateway.query({ session_id, user_id: 'ann', content: 'Secret.' })).data;
      const other = (await shop.gateway.query({ user_id: 'ann', content: 'Other.' })).data.session_id;
      expect((await shop.gateway.delete(sessionPath(session_id))).status).toBe(200);

      expectError(await shop.gateway.get(`${sessionPath(session_id)}/messages`), 'session_not_found');
      expectError(await shop.gateway.delete(sessionPath(session_id)), 'session_not_found');
      expectError(await shop.gateway.get(`/runs/${run_id}`), 'run_not_found');
      expect(await runsOf(session_id)).toEqual([]);
      expect(await messagesOf(shop.gateway, other)).toHaveLength(2);
      expect(rolesOf(await shop.expectNextTurn(session_id))).toEqual(['system', 'user']);
    });

    it('cancels the running turn and those that wait', async () => {
      const model = hang();
      shop.script(model);
      const running = shop.gateway.query({ session_id, content: 'First.' });
      await model.reached;
      const waiting = shop.gateway.query({ session_id, content: 'Second.' });
      await until(async () => (await runsOf(session_id)).length === 2);

      expect((await shop.gateway.delete(sessionPath(session_id))).status).toBe(200);
      await model.aborted;
      for (const { body } of await Promise.all([running, waiting])) {
        expect(body.data?.status ?? body.error).toMatch(/^(cancelled|run_deleted)$/);
      }
      expect(shop.upstream.requests).toHaveLength(1);
      expectError(await shop.gateway.get(`${sessionPath(session_id)}/messages`), 'session_not_found');
    });
  });

  describe('isolation', () => {
    it('keeps overlapping sessions apart', async () => {
      const markers = ['apple', 'Apple', 'apple ', 'äpple'].map((name, index) => ({ name, word: `marker${index}` }));
      const wordsIn = (value: unknown) => [...new Set(JSON.stringify(value).match(/marker\d/g))].join();
      shop.serve = ({ url }) => JSON.stringify({ url });
      shop.script(async ({ messages }) => {
        await until(() => shop.upstream.requests.length >= markers.length);
        return messages.at(-1).role === 'user' ? lookUp(wordsIn(messages)) : wordsIn(messages);
      });
      for (const turn of [1, 2]) {
        const replies = markers.map(({ name, word }) =>
          shop.gateway.query({ session_id: name, content: `${word}, ${turn}` }),
        );
        expect((await Promise.all(replies)).map(({ data }) => data.content)).toEqual(markers.map(({ word }) => word));
      }
    });

    it('gives a session to the user who opened it, and 404 to another', async () => {
      const { run_id } = (await shop.gateway.query({ session_id, user_id: '安', content: 'Mine.' })).data;
      const bob = shop.gateway.with({ 'x-user-id': 'bob' });

      expectError(await bob.query({ session_id, content: 'What did she say?' }), 'session_not_found');
      expectError(await bob.post('/agent/stream', { session_id, content: 'Mine.' }), 'session_not_found');
      expectError(await bob.get(`${sessionPath(session_id)}/messages`), 'session_not_found');
      expectError(await shop.gateway.get(`${sessionPath(session_id)}/messages?user_id=bob`), 'session_not_found');
      expectError(await bob.delete(sessionPath(session_id)), 'session_not_found');
      expectError(await bob.get(`/runs/${run_id}`), 'run_not_found');
      expectError(await bob.get(`/runs/${run_id}/events`), 'run_not_found');
      expectError(await bob.post(`/runs/${run_id}/cancel`), 'run_not_found');
      expect((await bob.get(`/runs?session_id=${session_id}`)).data.items).toEqual([]);
      expect(shop.upstream.requests).toHaveLength(1);

      const owner = shop.gateway.with({ 'x-user-id': Buffer.from('安').toString('latin1') });
      expect(await messagesOf(owner, session_id)).toHaveLength(2);
    });

    it('lets a backend that names no user read every session', async () => {
      const { run_id } = (await shop.gateway.query({ session_id, user_id: 7, content: 'Mine.' })).data;
      expect(await messagesOf(shop.gateway, session_id)).toHaveLength(2);
      expect((await shop.gateway.get(`/runs/${run_id}`)).data.user_id).toBe('7');
    });
  });

  describe('when the caller leaves', () => {
    it('a blocking query runs on', async () => {
      const [model, caller] = [hold(lookUp()), new AbortController()];
      shop.script(model, 'It has shipped.');
      const query = shop.gateway.query({ session_id, content: 'Where?' }, { signal: caller.signal });
      await model.reached;
      caller.abort();
      await expect(query).rejects.toThrow(/abort/);
      await untilRun('running');
      model.release.open();

      await untilRun('completed');
      expect((await messagesOf(shop.gateway, session_id)).at(-1).content).toBe('It has shipped.');
    });

    it.each([
      ['before the first token', undefined],
      ['in the middle of the answer', 'It has'],
    ])('a stream is cancelled %s, and the model call aborted', async (_when, text) => {
      const model = hang((response) => text && openStream(response, chunk({ content: text })));
      shop.script(model);
      const stream = await shop.gateway.stream('/agent/stream', { session_id, content: 'Where?' });
      await model.reached;
      await until(() => streamedText(stream.events) === (text ?? ''));
      stream.close();

      await model.aborted;
      await untilRun('cancelled');
      await shop.expectNextTurn(session_id);
    });

    it('a stream is cancelled during a tool, and the tool aborted', async () => {
      const tool = (shop.serve = hang());
      shop.script(lookUp());
      const stream = await shop.gateway.stream('/agent/stream', { session_id, content: 'Where?' });
      await tool.reached;
      stream.close();

      await tool.aborted;
      await untilRun('cancelled');
      expect(shop.upstream.requests).toHaveLength(1);
      expect(rolesOf(await shop.expectNextTurn(session_id))).toContain('tool');
    });

    it('a stream that waits for its turn never starts', async () => {
      const model = hold('First answer.');
      shop.script(model);
      const first = shop.gateway.query({ session_id, content: 'First.' });
      await model.reached;
      const stream = await shop.gateway.stream('/agent/stream', { session_id, content: 'Never mind.' });
      stream.close();
      await until(async () => (await runsOf(session_id)).some(({ status }: any) => status === 'cancelled'));
      model.release.open();

      expect((await first).data.content).toBe('First answer.');
      await shop.expectNextTurn(session_id);
      expect(shop.upstream.requests).toHaveLength(2);
    });
  });

  it('frees a session whose model froze, when its run is cancelled', async () => {
    const model = hang();
    shop.script(model);
    const stream = await shop.gateway.stream('/agent/stream', { session_id, content: 'Where?' });
    await model.reached;
    const { data } = await until(() => stream.events[0]);

    expect((await shop.gateway.post(`/runs/${data.run_id}/cancel`)).data.status).toBe('cancelled');
    await model.aborted;
    expect((await stream.done).at(-1)).toMatchObject({
      event: 'run.finished',
      data: { data: { status: 'cancelled' } },
    });
    await shop.expectNextTurn(session_id);
  });

  it('takes turns in order across replicas, with 16 waiting and then a 429', async () => {
    const env = await store.env();
    const first = await shop.start({ env });
    const replicas = [first, env.REDIS_URL ? await shop.start({ env }) : first];
    const model = hold(undefined);
    shop.script(async ({ messages }) => (await model(), `Saw ${messages.length} messages.`));

    const turns = [];
    for (let turn = 0; turn <= 16; turn++) {
      turns.push(replicas[turn % 2]!.query({ session_id, content: `Turn ${turn}` }));
      await until(async () => (await first.get(`/runs?session_id=${session_id}`)).data.items.length > turn);
    }
    await model.reached;
    expectError(await replicas[0]!.query({ session_id, content: 'One too many' }), 'session_busy', /16/);
    expectError(await replicas[1]!.post('/agent/stream', { session_id, content: 'And another' }), 'session_busy');
    expect(shop.upstream.requests).toHaveLength(1);
    model.release.open();

    const expected = turns.map((_, turn) => [`Turn ${turn}`, `Saw ${2 * turn + 2} messages.`]);
    expect((await Promise.all(turns)).map(({ data }) => data.content)).toEqual(expected.map(([, answer]) => answer));
    expect((await messagesOf(replicas[1]!, session_id)).map(({ content }) => content)).toEqual(expected.flat());

    const other = newSession();
    const burst = await Promise.all(
      [0, 1, 2, 3, 4, 5].map((turn) => replicas[turn % 2]!.query({ session_id: other, content: `At once ${turn}` })),
    );
    expect(new Set(burst.map(({ data }) => data.content)).size).toBe(6);
    expect(rolesOf(await messagesOf(first, other))).toEqual(burst.flatMap(() => ['user', 'assistant']));
  });
});
