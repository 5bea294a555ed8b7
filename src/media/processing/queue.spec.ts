import { jest } from '@jest/globals';
import { boundedQueue } from './queue.js';

afterEach(() => jest.useRealTimers());

test('a full line and a long wait are refused, and the refused work never runs', async () => {
  jest.useFakeTimers();
  const queue = boundedQueue(1, 1);
  const work = jest.fn(async () => 'done');
  const slow = queue(() => new Promise((resolve) => setTimeout(resolve, 70_000, 'slow')));
  const waiting = queue(work).catch((error) => error);
  await expect(queue(work)).rejects.toMatchObject({ error: 'media_busy' });
  await jest.advanceTimersByTimeAsync(70_000);
  expect([await slow, await waiting]).toMatchObject(['slow', { error: 'media_busy' }]);
  expect(work).not.toHaveBeenCalled();
  expect(await queue(work)).toBe('done');
});
