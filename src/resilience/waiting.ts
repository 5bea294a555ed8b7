export interface BackOff {
  readonly firstMs: number;
  readonly maxMs: number;
}

/** Doubles with each attempt, of which the first is 0. */
export function backOffMs(attempt: number, { firstMs, maxMs }: BackOff): number {
  return Math.min(firstMs * 2 ** attempt, maxMs);
}

/** From half of it to all of it, so that those who failed together do not come back together. */
export function jittered(delayMs: number): number {
  return delayMs * (1 - Math.random() / 2);
}

/** Settles as the work does, or with nothing when the time is up. The work itself goes on. */
export function waitAtMost<Value>(timeMs: number, work: Promise<Value>): Promise<Value | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, timeMs, undefined);
    work.finally(() => clearTimeout(timer)).then(resolve, reject);
  });
}
