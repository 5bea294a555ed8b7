import { jest } from '@jest/globals';
import { maxBurst, Overload } from './overload.js';

let now: number;
let overload: Overload;
const immediates: (() => void)[] = [];

beforeEach(() => {
  jest.useFakeTimers({ doNotFake: ['performance', 'setImmediate'] });
  jest
    .spyOn(globalThis, 'setImmediate')
    .mockImplementation(((run: any, value: any) => immediates.push(() => run(value))) as any);
  jest.spyOn(performance, 'now').mockImplementation(() => now);
  now = 0;
  overload = new Overload();
});
afterEach(() => {
  jest.useRealTimers();
  jest.restoreAllMocks();
});

function turnLoop(times: number, lateMs: number) {
  for (let turn = 0; turn < times; turn++) {
    now += 50 + lateMs;
    jest.advanceTimersByTime(50);
    for (const run of immediates.splice(0)) run();
  }
}

const refusedOf = (runs: number) => Array.from({ length: runs }, () => overload.refusal()).filter(Boolean).length;

describe('an overloaded replica', () => {
  it('works off a burst, then refuses new runs while its loop stays late, and takes them again afterwards', () => {
    turnLoop(10, 500);
    expect(refusedOf(maxBurst)).toBe(0);
    expect(overload.refusal()).toMatchObject({ error: 'overloaded', status: 503, retryAfterMs: 1000 });
    turnLoop(100, 500);
    expect(refusedOf(100)).toBe(100);
    turnLoop(10, 0);
    expect(refusedOf(2 * maxBurst)).toBe(0);
  });

  it('does the same while connections keep waiting to be accepted', () => {
    for (let turn = 0; turn < 10; turn++) {
      overload.noteConnection();
      turnLoop(1, 0);
    }
    expect(refusedOf(maxBurst + 100)).toBe(100);
    turnLoop(1, 0);
    expect(refusedOf(2 * maxBurst)).toBe(0);
  });

  it('refuses nothing after one long stall', () => {
    turnLoop(1, 10_000);
    expect(refusedOf(2 * maxBurst)).toBe(0);
  });
});
