import type { Logger } from '../core/logger.js';
import type { Jobs } from './jobs.js';
import type { StoreSettings } from './settings.js';
import type { Store } from './store.js';

/** Loads only the chosen backend. The caller closes both: `jobs` first, then `store`. */
export async function openStore(settings: StoreSettings, logger: Logger): Promise<{ store: Store; jobs: Jobs }> {
  if (settings.kind === 'redis') {
    const { openRedis } = await import('./redis/open.js');
    return openRedis(settings, logger);
  }
  const { openEmbedded } = await import('./embedded/open.js');
  return openEmbedded(settings, logger);
}
