import { jest } from '@jest/globals';
import { Deadlines } from './deadlines.js';

describe('deadlines', () => {
  beforeEach(() => void jest.useFakeTimers());
  afterEach(() => void jest.useRealTimers());

  it('expires each waiter after 700 to 800 ms, on one timer that stops when idle', () => {
    const deadlines = new Deadlines();
    const [early, late, answered] = [jest.fn(), jest.fn(), jest.fn()];
    deadlines.add({ since: deadlines.now, expire: early });
    jest.advanceTimersByTime(299);
    deadlines.add({ since: deadlines.now, expire: late });
    const waiter = { since: deadlines.now, expire: answered };
    deadlines.add(waiter);
    deadlines.remove(waiter);
    expect(jest.getTimerCount()).toBe(1);

    const expiriesAfter = (ms: number) => {
      jest.advanceTimersByTime(ms);
      return [early, late, answered].map(({ mock }) => mock.calls.length);
    };
    expect(expiriesAfter(500)).toEqual([0, 0, 0]);
    expect(expiriesAfter(1)).toEqual([1, 0, 0]);
    expect(expiriesAfter(199)).toEqual([1, 0, 0]);
    expect(expiriesAfter(101)).toEqual([1, 1, 0]);
    expect(jest.getTimerCount()).toBe(0);
  });
});
