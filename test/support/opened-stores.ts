import { randomHex } from '../../src/core/random.js';
import { openStore } from '../../src/store/open.js';
import type { RedisSettings } from '../../src/store/settings.js';
import { recordingLogger } from './store-contract.js';

export const unavailable = { error: 'store_unavailable' };

/** Opens Redis stores and keeps servers for one test, and closes them all after it. */
export function closedAfterEach() {
  const held: { close(): Promise<void> }[] = [];
  afterEach(async () => {
    for (const each of held.splice(0).reverse()) await each.close();
  });

  async function keep<T extends { close(): Promise<void> }>(starting: Promise<T>): Promise<T> {
    held.push(await starting);
    return starting;
  }

  async function open(url: string, settings: Partial<RedisSettings> = {}) {
    const logger = recordingLogger();
    const { store, jobs } = await openStore({ kind: 'redis', url, prefix: randomHex(8), ...settings }, logger);
    held.push(store, jobs);
    return { store, jobs, logger };
  }

  return { keep, open };
}
