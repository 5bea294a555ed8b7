import { jest } from '@jest/globals';

afterEach(() => void jest.restoreAllMocks());

/** Until the test ends, a time limit of exactly this length passes in 100 ms. One of another length leaves it hanging. */
export function hasten(limitMs: number) {
  const shorten = (ms?: number) => (ms === limitMs ? 100 : ms);
  const [timeout, timer] = [AbortSignal.timeout, setTimeout];
  jest.spyOn(AbortSignal, 'timeout').mockImplementation((ms) => timeout.call(AbortSignal, shorten(ms)!));
  jest
    .spyOn(globalThis, 'setTimeout')
    .mockImplementation(((work: any, ms?: number, ...rest: any[]) => timer(work, shorten(ms), ...rest)) as any);
}

export const letters = (length: number) => 'a'.repeat(length);

/** An object that is this many levels deep. */
export const nested = (levels: number): object => (levels > 1 ? { a: nested(levels - 1) } : { a: 1 });

export const named = <Value>(count: number, value: (index: number) => Value, prefix = 'n') =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`${prefix}${index}`, value(index)]));
