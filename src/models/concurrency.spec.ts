import { setMaxListeners } from 'node:events';
import { jest } from '@jest/globals';
import { ConcurrencyLimit } from './concurrency.js';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

const { signal } = new AbortController();
setMaxListeners(0, signal);

/** Runs of two calls of five seconds each, with a minute to finish. */
function offer(limit: ConcurrencyLimit) {
  const send = limit.guard(() => new Promise((resolve) => setTimeout(resolve, 5000)));
  return async () => {
    const deadline = Date.now() + 60_000;
    try {
      await send({ signal, deadline });
    } catch {
      return Date.now() === deadline - 60_000 ? 'refused at once' : 'refused late';
    }
    await send({ signal, deadline, underWay: true });
    return Date.now() <= deadline ? 'finished' : 'late';
  };
}

describe("a model's queue at five times its capacity", () => {
  it('refuses at once the runs that it cannot finish in time, and finishes all others', async () => {
    const run = offer(new ConcurrencyLimit('main', 10, 1000));
    const runs = [run()];
    await jest.advanceTimersByTimeAsync(10_000);
    for (let arrival = 0; arrival < 1500; arrival++) {
      runs.push(run());
      await jest.advanceTimersByTimeAsync(200);
    }
    await jest.runAllTimersAsync();
    const outcomes = await Promise.all(runs);
    expect(new Set(outcomes)).toEqual(new Set(['finished', 'refused at once']));
    expect(outcomes.filter((outcome) => outcome === 'finished').length).toBeGreaterThan(290);
  });

  it('never refuses a run that is under way, even with no queue', async () => {
    const limit = new ConcurrencyLimit('main', 1, 0);
    const send = limit.guard(() => new Promise((resolve) => setTimeout(resolve, 10, 'answered')));
    const calls = [false, false, true].map((underWay) =>
      send({ signal, deadline: Infinity, underWay }).catch(({ error }) => error),
    );
    await jest.runAllTimersAsync();
    expect(await Promise.all(calls)).toEqual(['answered', 'upstream_busy', 'answered']);
  });
});
