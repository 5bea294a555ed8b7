import { Gate } from '../support/backend.js';
import { streamedText } from '../support/client.js';
import { stores } from '../support/stores.js';
import {
  calling,
  closing,
  Conversation,
  inTurn,
  keyed,
  model,
  outage,
  refusal,
  replicas,
  statuses,
} from './harness.js';

const costly = { ...calling('mail'), usage: { prompt_tokens: 5000, completion_tokens: 5000 } };
const moderated = { status: 400, body: { error: { code: 'content_filter', message: 'Refused.' } } };

describe.each(stores)('a run that fails, on the $name store', (store) => {
  const gateways = replicas(store, () => ({
    models: { priced: model({ price: { input: 1000, output: 1000 } }) },
    agents: {
      brief: { max_steps: 2 },
      frugal: { max_tokens: 1000 },
      cheap: { model: 'priced', max_cost: 1 },
      strict: { max_tool_errors: 1 },
      hasty: { timeout: '2s' },
      polite: { fallback_reply: 'We are busy.' },
    },
  }));

  it.each([
    ['step_limit', 'brief', calling('mail')],
    ['token_limit', 'frugal', costly],
    ['cost_limit', 'cheap', costly],
    ['output_limit', 'orders', { text: 'The refund is', finish: 'length' }],
    ['output_limit', 'orders', { reasoning: 'Let me think', finish: 'length' }],
    ['tool_error_limit', 'strict', calling('no_such_tool')],
    ['content_filtered', 'orders', { text: 'Well', finish: 'content_filter' }],
    ['content_filtered', 'orders', moderated],
  ])('is final at %s, and leaves the session usable (%#)', async (error, agent, reply) => {
    for (const options of [keyed(), {}]) {
      const chat = new Conversation();
      const body = { ...chat.message(calling('refund'), inTurn(reply, 'A second try.')), agent };
      const failed = await gateways.one.query(body, options);
      expect(refusal(failed)).toBe(`422 ${error}`);
      expect(failed.data.status).toBe('failed');
      expect(statuses(failed.data)[0]).toBe('refund ok');

      expect(await gateways.two.query(body, options)).toMatchObject({ status: 422, data: failed.data });
      expect(chat.requests).toHaveLength(2);
      expect(chat.calls().map(({ path }) => path)).toEqual(['/refund']);

      expect((await gateways.two.query(chat.message('Next.'))).data.content).toBe('Next.');
      expect(JSON.stringify(chat.requests.at(-1).messages)).toContain('refund');
    }
  });

  it('does not send filtered words again', async () => {
    const chat = new Conversation();
    const refused = chat.message(moderated);
    await gateways.one.query(refused);

    expect((await gateways.two.query(chat.message('Next.'))).status).toBe(200);
    expect(JSON.stringify(chat.requests.at(-1))).not.toContain(refused.content);
  });

  it('is continued by a retry after its timeout', async () => {
    const chat = new Conversation();
    const body = { ...chat.message(calling('refund'), inTurn(new Gate().pass, 'Refunded.')), agent: 'hasty' };
    const failed = await gateways.one.query(body);
    expect(refusal(failed)).toBe('504 run_timeout');

    expect((await gateways.two.query(body)).data).toMatchObject({ run_id: failed.data.run_id, content: 'Refunded.' });
    expect(chat.calls()).toHaveLength(1);
  });

  it('is continued by a retry when it gave its fallback reply after a write', async () => {
    const chat = new Conversation();
    const body = { ...chat.message(calling('refund'), inTurn(outage, 'Refunded.')), agent: 'polite' };
    const { data } = await gateways.one.query(body);
    expect(data).toMatchObject({ status: 'completed', degraded: true, content: 'We are busy.' });

    const retry = await gateways.two.query(body);
    expect(retry.data).toMatchObject({ run_id: data.run_id, degraded: false, content: 'Refunded.' });
    expect(chat.calls()).toHaveLength(1);
    expect(JSON.stringify(chat.requests)).not.toContain('We are busy.');
  });

  it('streams the real answer without the fallback reply that it replaces', async () => {
    const body = { ...new Conversation().message(calling('refund'), inTurn(outage, 'Refunded.')), agent: 'polite' };
    await gateways.one.query(body);

    const events = await (await gateways.two.stream('/agent/stream', body)).done;
    expect(closing(events).data.content).toBe('Refunded.');
    expect(streamedText(events)).toBe('Refunded.');
  });

  it('is not continued when it gave its fallback reply without a write', async () => {
    const body = { ...new Conversation().message(inTurn(outage, 'Hello.')), agent: 'polite' };
    const { data } = await gateways.one.query(body);

    const again = await gateways.two.query(body);
    expect(again.data.content).toBe('Hello.');
    expect(again.data.run_id).not.toBe(data.run_id);
  });
});
