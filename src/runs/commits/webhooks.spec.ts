import { type Backend, startBackend } from '../../../test/support/backend.js';
import { until } from '../../../test/support/client.js';
import { recordingLogger } from '../../../test/support/store-contract.js';
import type { Store, Task } from '../../store/store.js';
import { digest } from '../ids.js';
import { Webhooks } from './webhooks.js';

const minute = 60_000;

describe('a receiver with 256 deliveries unanswered', () => {
  let receiver: Backend;
  let webhooks: Webhooks;
  let delays: Map<string, number>;
  let finished: string[];

  const deliver = (id: string, path: string, ageMs = 0) => {
    const hook = digest([receiver.url + path, '0']);
    webhooks.deliver({ id, payload: JSON.stringify({ hook, createdAt: Date.now() - ageMs, attempts: 0, body: '{}' }) });
  };
  const fill = () => Array.from({ length: 256 }, (_, count) => deliver(`stuck-${count}`, '/stuck'));

  beforeEach(async () => {
    [delays, finished] = [new Map(), []];
    receiver = await startBackend(({ path }) => (path === '/stuck' ? new Promise(() => undefined) : undefined));
    const store = {
      postponeTask: ({ id }: Task, dueAt: number) => Promise.resolve(void delays.set(id, dueAt - Date.now())),
      finishTask: (id: string) => Promise.resolve(void finished.push(id)),
    };
    const secret = `whsec_${Buffer.alloc(32).toString('base64')}`;
    const hooks = ['/stuck', '/well'].map((path) => ({ url: receiver.url + path, secret, events: [] }));
    webhooks = new Webhooks(hooks, store as unknown as Store, recordingLogger());
  });
  afterEach(async () => {
    await webhooks.close();
    await receiver.close();
  });

  it('holds up no other receiver', async () => {
    fill();
    deliver('other', '/well');
    await until(() => finished.includes('other') || delays.has('other'));
    expect(finished).toEqual(['other']);
  });

  it('gets the next one soon while it has not failed', () => {
    fill();
    deliver('next', '/stuck', 10 * minute);
    expect(delays.get('next')).toBeLessThanOrEqual(1000);
  });

  it('has its backlog looked at less and less often once it fails', async () => {
    const { handler } = receiver;
    receiver.handler = () => ({ status: 503 });
    deliver('refused', '/stuck');
    await until(() => delays.has('refused'));
    receiver.handler = handler;
    fill();
    for (const minutes of [10, 600]) deliver(`old-${minutes}`, '/stuck', minutes * minute);
    expect(['old-10', 'old-600'].map((id) => Math.round(delays.get(id)! / minute))).toEqual([10, 60]);
  });
});
