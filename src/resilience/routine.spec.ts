import { jest } from '@jest/globals';
import { outageLog, Routine } from './routine.js';

beforeEach(() => jest.useFakeTimers({ now: 0 }));
afterEach(() => jest.useRealTimers());

function start(work: (round: number) => unknown) {
  const times: number[] = [];
  const lines: string[] = [];
  const log = ({ reason = '' }, message) => lines.push(message + reason);
  const routine = new Routine({
    everyMs: 1000,
    retry: { firstMs: 10, maxMs: 30 },
    work: async () => void (await work(times.push(Date.now()))),
    afterRound: outageLog({ info: log, warn: log } as any, {}, { failing: 'down: ', recovered: 'up' }),
  }).start();
  return { routine, times, lines };
}

it('retries ever more slowly, logs each reason once, and rests after a good round', async () => {
  const { routine, times, lines } = start((round) => round < 5 && Promise.reject(new Error(round < 4 ? 'a' : 'b')));
  await jest.advanceTimersByTimeAsync(1100);
  routine.stop();
  routine.hurry();
  await jest.advanceTimersByTimeAsync(5000);
  expect(times).toEqual([0, 10, 30, 60, 90, 1090]);
  expect(lines).toEqual(['down: a', 'down: b', 'up']);
});

it('comes back soon after a change, also one during a round, and never runs two rounds at once', async () => {
  const { routine, times } = start(() => new Promise((resolve) => setTimeout(resolve, 100)));
  routine.hurry();
  await jest.advanceTimersByTimeAsync(500);
  routine.hurry();
  await jest.advanceTimersByTimeAsync(5);
  routine.hurry();
  await jest.advanceTimersByTimeAsync(500);
  expect(times).toEqual([0, 110, 510]);
});
