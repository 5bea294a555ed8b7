import { jest } from '@jest/globals';
import { silent } from '../../src/cli/check/report.js';
import { Webhooks } from '../../src/runs/commits/webhooks.js';
import { digest } from '../../src/runs/ids.js';
import { until } from '../support/client.js';
import { afterTest, startService } from '../tool-sources/harness.js';
import { hasten } from './support.js';

const hour = 3_600_000;

async function receiverThat(handler: Parameters<typeof startService>[0]) {
  const receiver = await startService(handler);
  const outcomes: Record<string, number | 'finished'> = {};
  const store: any = {
    postponeTask: async ({ id }: any, dueAt: number) => void (outcomes[id] = dueAt - Date.now()),
    finishTask: async (id: string) => void (outcomes[id] = 'finished'),
  };
  const webhooks = new Webhooks([{ url: receiver.url, secret: 'c2VjcmV0', events: [] }], store, silent);
  afterTest(() => webhooks.close());
  const deliver = (id: string, ageMs = 0, attempts = 0) => {
    const delivery = { hook: digest([receiver.url, '0']), createdAt: Date.now() - ageMs, attempts, body: '{}' };
    webhooks.deliver({ id, payload: JSON.stringify(delivery) });
    return until(() => outcomes[id]);
  };
  return { receiver, outcomes, deliver };
}

beforeEach(() => void jest.spyOn(Date, 'now').mockReturnValue(Date.now()));

it('sends an event again at most an hour later, and gives up after three days', async () => {
  const { deliver } = await receiverThat((_request, response) => ((response.statusCode = 500), ''));
  expect(await deliver('young', 72 * hour - 1, 80)).toBe(hour);
  expect(await deliver('old', 72 * hour, 80)).toBe('finished');
});

it('counts 10 s of silence as a failure', async () => {
  const { deliver } = await receiverThat(() => undefined);
  hasten(10_000);
  expect(await deliver('one')).toBe(1000);
});

it('has 256 events in flight to a receiver, and puts the next off', async () => {
  const { deliver, receiver, outcomes } = await receiverThat(() => '');
  const all = await Promise.all(Array.from({ length: 257 }, (_, index) => deliver(`${index}`)));
  expect([all.filter((outcome) => outcome === 'finished').length, outcomes[256]]).toEqual([256, 1000]);
  expect(receiver.requests).toHaveLength(256);
});
