import { jest } from '@jest/globals';
import { Sessions } from '../../src/runs/commits/sessions.js';
import { Gate } from '../support/backend.js';
import { until } from '../support/client.js';
import { stores } from '../support/stores.js';
import { calling, Conversation, inTurn, keyed, outage, refusal, start } from './harness.js';

afterEach(() => jest.restoreAllMocks());

const rate = (requests: number) => ({ limits: { per_tenant: { rate: { requests, per: '1h' } } } });

describe.each(stores)('on the $name store', (store) => {
  it.each([keyed(), {}])('a retry that would continue a failed run waits for the rate limit: %j', async (key) => {
    const [gateway, chat] = [await start(await store.env(), rate(1)), new Conversation()];
    const message = chat.message(calling('refund'), inTurn(outage, 'Refunded.'));
    const { run_id } = (await gateway.query(message, key)).data;
    const refused = await gateway.query(message, key);
    expect([refusal(refused), chat.requests.length]).toEqual(['429 rate_limited', 2]);
    expect(refused.data).toMatchObject({ run_id, tool_calls: [{ name: 'refund', status: 'ok' }] });
    expect(Number(refused.headers['retry-after'])).toBeGreaterThan(3000);
  });

  describe('a keyless reply after a write', () => {
    /** Holds back the note that the reply went out, and tells when a message has been put to its session. */
    function holdNote(afterAdmission: () => unknown) {
      const [gate, { update }] = [new Gate(), Sessions.prototype];
      const notes: Promise<unknown>[] = [];
      jest.spyOn(Sessions.prototype, 'update').mockImplementation(async function (this: Sessions, ...args: any) {
        if (String(args[1]).includes('markReplied') && notes.length === 0) {
          notes.push(gate.pass().then(() => update.apply(this, args)));
          return notes[0];
        }
        const updated: any = await update.apply(this, args);
        if (updated.change.as === 'joined') await afterAdmission();
        return updated;
      } as any);
      return { gate, noted: () => notes[0] };
    }

    it('goes out before it is noted, so its retry is no second refund and counts once', async () => {
      const [gateway, chat] = [await start(await store.env(), rate(3)), new Conversation()];
      const { gate } = holdNote(() => undefined);
      const message = chat.message(calling('refund'), 'Refunded.');
      const first = await gateway.query(message);
      await until(() => gate.arrivals === 1);
      expect([(await gateway.query(message)).data.run_id, chat.calls().length]).toEqual([first.data.run_id, 1]);
      const others = [await gateway.query(chat.message()), await gateway.query(chat.message())];
      expect(others.map(({ status }) => status)).toEqual([200, 429]);
    });

    it('makes the same words a new turn when its note arrives while they wait', async () => {
      const [gateway, chat] = [await start(await store.env(), rate(2)), new Conversation()];
      const note = holdNote(() => (note.gate.open(), note.noted()));
      const message = chat.message(calling('refund'), 'Refunded.');
      await gateway.query(message);
      await until(() => note.gate.arrivals === 1);
      expect([(await gateway.query(message)).status, chat.calls().length]).toEqual([200, 2]);
    });
  });
});

it('a refused keyless retry still continues its run after a long Retry-After', async () => {
  const [gateway, chat] = [await start({}, rate(1)), new Conversation()];
  const message = chat.message(calling('refund'), inTurn(outage, 'Refunded.'));
  const { run_id } = (await gateway.query(message)).data;
  const { headers } = await gateway.query(message);
  const { now } = Date;
  jest.spyOn(Date, 'now').mockImplementation(() => now() + (Number(headers['retry-after']) + 1) * 1000);
  expect([(await gateway.query(message)).data, chat.calls().length]).toMatchObject([
    { run_id, status: 'completed' },
    1,
  ]);
});
