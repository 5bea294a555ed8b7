import type { Commit } from './store.js';

const isTime = (value: number): boolean => Number.isSafeInteger(Math.ceil(value));

/** A store would stumble over such a number halfway through the commit, and Redis cannot roll back. */
export function invalidTimes({ ttlMs, dueAt = 0, index = [] }: Commit): RangeError | undefined {
  if (isTime(ttlMs) && isTime(dueAt) && index.every(({ score, keepMs }) => isTime(score + keepMs))) return undefined;
  return new RangeError("A commit's ttlMs, dueAt, score and keepMs must be finite numbers of milliseconds.");
}
