import { jest } from '@jest/globals';
import { maxAcceptingMs, minRunsToShed, Overload } from './overload.js';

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

const refusedOf100 = (running: number) =>
  Array.from({ length: 100 }, () => overload.refusal(running)).filter(Boolean).length;

describe('an overloaded replica', () => {
  it('refuses new runs while its loop stays late, and takes them again afterwards', () => {
    turnLoop(10, 500);
    expect(overload.refusal(minRunsToShed)).toMatchObject({ error: 'overloaded', status: 503, retryAfterMs: 1000 });
    expect([refusedOf100(minRunsToShed), refusedOf100(minRunsToShed - 1)]).toEqual([100, 0]);
    turnLoop(10, 0);
    expect(refusedOf100(5000)).toBe(0);
  });

  it('refuses new runs while connections keep waiting to be accepted', () => {
    const acceptFor = (milliseconds: number) => {
      for (let elapsed = 0; elapsed < milliseconds; elapsed += 50) {
        for (let connection = 0; connection < 5; connection++) overload.noteConnection();
        turnLoop(1, 0);
      }
    };
    acceptFor(maxAcceptingMs);
    expect(refusedOf100(0)).toBe(0);
    acceptFor(50);
    expect(refusedOf100(0)).toBe(100);
    turnLoop(1, 0);
    expect(refusedOf100(0)).toBe(0);
  });

  it('refuses nothing when a few connections are accepted slowly', () => {
    for (let connection = 1; connection < minRunsToShed; connection++) {
      overload.noteConnection();
      turnLoop(1, 0);
    }
    expect(refusedOf100(0)).toBe(0);
  });

  it('refuses nothing after one long stall', () => {
    turnLoop(1, 10_000);
    expect(refusedOf100(5000)).toBe(0);
  });
});
