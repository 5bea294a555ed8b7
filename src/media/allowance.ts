import { GatewayError } from '../core/errors.js';

const maxWaiting = 256;
const maxWaitMs = 30_000;

export interface Share {
  /** Gives back all but that many bytes. */
  keep(bytes: number): void;
}

interface Waiter {
  readonly bytes: number;
  readonly start: () => void;
}

function busy(): GatewayError {
  const message = 'This replica is handling as much media as it may (media.max_in_flight). Try again shortly.';
  return new GatewayError('media_busy', message, { retryAfterMs: 2000 });
}

/** Bounds the bytes of media that requests hold in memory. Those beyond it wait in line. */
export class Allowance {
  private used = 0;
  private readonly line = new Set<Waiter>();

  constructor(private readonly total: number) {}

  /** One that is larger than the total gets its turn alone. */
  take(bytes: number): Promise<Share> {
    if (this.line.size >= maxWaiting) return Promise.reject(busy());
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        this.line.delete(waiter);
        reject(busy());
        this.advance();
      }, maxWaitMs).unref();
      const start = (): void => {
        clearTimeout(timer);
        resolve(this.share(bytes));
      };
      const waiter = { bytes, start };
      this.line.add(waiter);
      this.advance();
    });
  }

  private share(bytes: number): Share {
    let held = bytes;
    this.used += held;
    return {
      keep: (kept) => {
        const freed = Math.max(held - kept, 0);
        held -= freed;
        this.used -= freed;
        this.advance();
      },
    };
  }

  private advance(): void {
    for (const waiter of this.line) {
      if (this.used > 0 && this.used + waiter.bytes > this.total) return;
      this.line.delete(waiter);
      waiter.start();
    }
  }
}
