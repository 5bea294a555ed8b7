import { jest } from '@jest/globals';
import { Gate } from '../support/backend.js';
import { streamedText, until } from '../support/client.js';
import { stores } from '../support/stores.js';
import { chunk, openStream } from '../support/upstream.js';
import {
  abandon,
  calling,
  closing,
  Conversation,
  decide,
  inTurn,
  joined,
  outage,
  replicas,
  runWhen,
  statuses,
} from './harness.js';

describe.each(stores)('a repeated request without a key, on the $name store', (store) => {
  const gateways = replicas(store);

  async function finishUnattended(chat: Conversation, path = '/agent/query', more = {}) {
    const gate = new Gate();
    const body = { ...chat.message(calling('refund'), gate.before('Refunded.')), ...more };
    await abandon(gateways.one, path, body, gate.reached);
    gate.open();
    const run = await runWhen(gateways.two, (await chat.run(gateways.two)).run_id, 'completed');
    return { body, run };
  }

  it('runs once when copies arrive together', async () => {
    const { one, two } = gateways;
    const [chat, gate] = [new Conversation(), new Gate()];
    const body = chat.message(calling('refund'), gate.before('Refunded.'));
    const replies = [one, two, one, two].map((gateway) => gateway.query(body));
    const { run_id } = await chat.run(one);
    const logs = () => [...new Set([one, two])].flatMap((gateway) => gateway.logs);
    await until(() => logs().filter((line) => line.run_id === run_id).length === 3);
    gate.open();

    for (const { data } of await Promise.all(replies)) expect(data).toMatchObject({ run_id, content: 'Refunded.' });
    expect(chat.calls()).toHaveLength(1);
  });

  it('joins a run that is still queued', async () => {
    const { one, two } = gateways;
    const [chat, gate] = [new Conversation(), new Gate()];
    const first = one.query(chat.message(gate.before('First.')));
    await gate.reached;
    const body = chat.message(calling('refund'));
    await abandon(one, '/agent/query', body, chat.run(one, 1));
    const { run_id } = await chat.run(one, 1);
    const retry = two.query(body);
    await joined(two, run_id);
    gate.open();
    await first;

    expect((await retry).data).toMatchObject({ run_id, status: 'completed' });
    expect(chat.calls()).toHaveLength(1);
  });

  it('joins a run that waits for approval', async () => {
    const body = new Conversation().message(calling('payout'));
    const { data } = await gateways.one.query(body);

    expect(await gateways.two.query(body)).toMatchObject({ status: 202, data });
  });

  it('gets the answer that its caller missed, and after that is a new turn', async () => {
    const chat = new Conversation();
    const { body, run } = await finishUnattended(chat);
    expect((await gateways.two.query(body)).data).toEqual(run);
    expect(chat.calls()).toHaveLength(1);

    expect((await gateways.one.query(body)).data.run_id).not.toBe(run.run_id);
    expect(chat.calls()).toHaveLength(2);
  });

  it('gets the answer of a background run whose caller left before any reply', async () => {
    const chat = new Conversation();
    const { body, run } = await finishUnattended(chat, '/agent/runs', { wait_seconds: 60 });

    expect((await gateways.two.post('/agent/runs', body)).data.run_id).toBe(run.run_id);
    expect(chat.calls()).toHaveLength(1);
  });

  it('gets the answer that its caller missed, though an approver saw it', async () => {
    const { one, two } = gateways;
    const [chat, gate] = [new Conversation(), new Gate()];
    const body = chat.message(calling('refund'), gate.before(calling('payout')), 'Paid.');
    await abandon(one, '/agent/query', body, gate.reached);
    gate.open();
    const { run_id, pending } = await runWhen(two, (await chat.run(two)).run_id, 'waiting');
    await decide(two, pending[0], 'approve');

    const retry = await one.query(body);
    expect(chat.calls('refund')).toHaveLength(1);
    expect(retry.data).toMatchObject({ run_id, content: 'Paid.' });
  });

  it('is a new turn after a delivered answer', async () => {
    const chat = new Conversation();
    const body = chat.message(calling('refund'));
    await gateways.one.query(body);
    await (
      await gateways.two.stream('/agent/stream', body)
    ).done;
    await gateways.one.query(body);

    expect(await chat.runs(gateways.one)).toHaveLength(3);
    expect(chat.calls()).toHaveLength(3);
  });

  it('is a new turn once a run that was answered with 202 has ended', async () => {
    const [chat, gate] = [new Conversation(), new Gate()];
    const body = chat.message(gate.before('Hello.'));
    const { data } = await gateways.one.query({ ...body, wait_seconds: 0 });
    gate.open();
    await runWhen(gateways.two, data.run_id, 'completed');

    expect((await gateways.two.query(body)).data.run_id).not.toBe(data.run_id);
  });

  it('is a new turn when its metadata differs, or it names no session', async () => {
    const { one, two } = gateways;
    const { body, run } = await finishUnattended(new Conversation());
    expect((await two.query({ ...body, metadata: { order: 2 } })).data.run_id).not.toBe(run.run_id);

    const { content } = new Conversation().message(outage);
    expect((await one.query({ content })).data.session_id).not.toBe((await two.query({ content })).data.session_id);
  });

  it("continues a failed run only while that is the session's latest", async () => {
    const { one, two } = gateways;
    const chat = new Conversation();
    const body = chat.message(calling('refund'), inTurn(outage, outage, 'Refunded.'));
    const { run_id } = (await one.query(body)).data;
    expect((await two.query(body)).data).toMatchObject({ run_id, status: 'failed' });
    expect(chat.requests).toHaveLength(3);
    expect(chat.calls()).toHaveLength(1);

    await one.query(chat.message('Later.'));
    expect((await two.query(body)).data.run_id).not.toBe(run_id);
    expect((await one.get(`/runs/${run_id}`)).data.status).toBe('failed');
  });

  it('continues a stream that was cancelled by closing it, whose model call was aborted', async () => {
    const { one, two } = gateways;
    const chat = new Conversation();
    let aborted = false;
    const hang = (_body: any, _request: any, response: any) =>
      void openStream(response, chunk({ content: 'Half' })).on('close', () => (aborted = true));
    const body = chat.message(calling('refund'), inTurn(hang, 'Refunded.'));
    const stream = await one.stream('/agent/stream', body);
    await until(() => streamedText(stream.events) === 'Half');
    stream.close();
    await until(() => aborted);
    const { run_id } = await runWhen(two, stream.events[0]!.data.run_id, 'cancelled');

    const events = await (await two.stream('/agent/stream', body)).done;
    expect(closing(events).data).toMatchObject({ run_id, status: 'completed' });
    expect(streamedText(events)).toBe('Refunded.');
    expect(chat.calls()).toHaveLength(1);
  });

  it('continues a closed stream whose write was still in flight when the retry came', async () => {
    const { one, two } = gateways;
    const [chat, gate] = [new Conversation(), new Gate()];
    const body = chat.message(calling('refund'), 'Refunded.');
    chat.on('refund', gate.pass);
    await abandon(one, '/agent/stream', body, gate.reached);
    const { run_id } = await chat.run(two);
    const retry = two.query(body);
    await joined(two, run_id);
    gate.open();

    const { data } = await retry;
    expect(data).toMatchObject({ run_id, content: 'Refunded.' });
    expect(statuses(data)).toEqual(['refund ok']);
    expect(chat.calls()).toHaveLength(1);
  });

  // Last, since it moves the clock of this file's gateways.
  it('is a retry for five minutes', async () => {
    const [missed, forgotten] = [
      await finishUnattended(new Conversation()),
      await finishUnattended(new Conversation()),
    ];
    const failing = new Conversation().message(outage);
    const { run_id } = (await gateways.one.query(failing)).data;
    const now = Date.now;
    const clock = jest.spyOn(Date, 'now').mockImplementation(() => now() + 4 * 60_000);
    try {
      expect((await gateways.two.query(missed.body)).data.run_id).toBe(missed.run.run_id);
      clock.mockImplementation(() => now() + 5 * 60_000);
      expect((await gateways.two.query(forgotten.body)).data.run_id).not.toBe(forgotten.run.run_id);
      expect((await gateways.two.query(failing)).data.run_id).not.toBe(run_id);
    } finally {
      clock.mockRestore();
    }
  });
});
