import { PassingMap } from '../../core/passing-map.js';

const tickMs = 100;
const ticksAllowed = 8;

export interface Waiter {
  /** The value of `now` when its caller began to wait. */
  readonly since: number;
  /** Given by `add`. */
  serial?: number;
  expire(error: Error): void;
}

/**
 * One timer for all commands in flight, which expire after 700 to 800 ms. It counts its own ticks and not the
 * clock, so a stall of this process costs a command one tick, and the reply is read before the next.
 */
export class Deadlines {
  now = 0;
  private readonly waiters = new PassingMap<number, Waiter>();
  private added = 0;
  private timer?: NodeJS.Timeout;

  add(waiter: Waiter): void {
    this.waiters.set((waiter.serial ??= ++this.added), waiter);
    this.timer ??= setInterval(() => this.tick(), tickMs).unref();
  }

  remove({ serial = 0 }: Waiter): void {
    this.waiters.delete(serial);
  }

  /** Puts a deadline on work that cannot be called off. */
  limit<T>(work: Promise<T>, since = this.now, onExpiry?: () => void): Promise<T> {
    return new Promise((resolve, reject) => {
      const expire = (error: Error): void => {
        reject(error);
        onExpiry?.();
      };
      const waiter = { since, expire };
      this.add(waiter);
      work.finally(() => this.remove(waiter)).then(resolve, reject);
    });
  }

  private tick(): void {
    this.now++;
    if (this.waiters.size === 0) {
      clearInterval(this.timer);
      this.timer = undefined;
    }
    for (const waiter of this.waiters.values()) {
      if (this.now - waiter.since < ticksAllowed) continue;
      this.remove(waiter);
      waiter.expire(new Error(`Redis did not answer within ${tickMs * ticksAllowed} ms.`));
    }
  }
}
