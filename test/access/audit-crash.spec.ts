import { calling, Conversation, lasting, runWhen, spawn, start, tool } from '../promises/harness.js';
import { stores } from '../support/stores.js';

it.each(stores)('a write that a crash cuts off is audited as unknown, on the $name store', async (store) => {
  const env = await lasting(store);
  const settings = { sessions: { lease: '1s' }, tools: { refund: tool('refund', 'POST', { timeout: '3s' }) } };
  const doomed = await spawn(env, settings);
  const chat = new Conversation();
  chat.on('refund', () => {
    doomed.signal('SIGKILL');
    return doomed.exited.then(() => undefined);
  });
  await expect(doomed.query(chat.message(calling(['refund', { amount: 5 }])))).rejects.toThrow();
  await doomed.exited;

  const survivor = await start(env, settings);
  await runWhen(survivor, (await chat.run(survivor)).run_id, 'completed');
  expect((await survivor.get('/audit')).data.items).toMatchObject([
    { type: 'tool.finished', tool: 'refund', status: 'unknown' },
    { type: 'tool.started', tool: 'refund', arguments: { amount: 5 } },
  ]);
});
