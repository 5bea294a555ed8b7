import { type Stats, statSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { ConfigurationError } from '../core/errors.js';
import { readObservers } from './text-file.js';

const missing = 'missing';
const pollMs = 1000;

// Links are followed, so a swapped link shows as another file.
const stampOf = ({ ino, size, mtimeMs, ctimeMs }: Stats): string => [ino, size, mtimeMs, ctimeMs].join();

export function stampNow(path: string): string {
  try {
    return stampOf(statSync(path));
  } catch {
    return missing;
  }
}

/**
 * The files that a configuration was read from. They are polled: change events are lost on network and container
 * mounts, and stay with the old file when an editor or Kubernetes puts a new one in its place.
 */
export class WatchedFiles {
  /** Each as it was just before it was last read. */
  private readonly stamps = new Map<string, string>();

  /** `candidates` count as read even while they do not exist. */
  constructor(private readonly candidates: readonly string[]) {}

  /** Watches whatever `load` reads or tries to read, in place of what was watched before. */
  async record<Result>(load: () => Promise<Result>): Promise<Result> {
    this.stamps.clear();
    this.candidates.forEach(this.add);
    readObservers.add(this.add);
    try {
      return await load();
    } finally {
      readObservers.delete(this.add);
    }
  }

  readonly add = (path: string): void => {
    if (!this.stamps.has(path)) this.stamps.set(path, stampNow(path));
  };

  readonly assertSettled = (): void => {
    const [changed] = [...this.stamps].find(([path, stamp]) => stampNow(path) !== stamp) ?? [];
    if (changed) throw new ConfigurationError(`${changed} changed while it was read. It is read again shortly`);
  };

  /** Calls `onChange` once changed files have stayed the same from one look to the next. Returns how to stop. */
  watch(onChange: () => Promise<void>): () => void {
    let earlier = '';
    let stopped = false;
    const look = async (): Promise<void> => {
      const paths = [...this.stamps.keys()];
      const now = await Promise.all(paths.map((path) => stat(path).then(stampOf, () => missing)));
      const changed = paths.some((path, index) => this.stamps.get(path) !== now[index]);
      if (changed && now.join() === earlier && !stopped) await onChange();
      earlier = now.join();
      if (!stopped) timer.refresh();
    };
    const timer = setTimeout(() => void look(), pollMs).unref();
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }
}
