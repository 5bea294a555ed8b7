import { resolve } from 'node:path';
import type { Settings } from '../config/settings.js';
import type { MediaFetcher } from './fetch/index.js';

/** The fetcher that `media:` describes. Its code is loaded only now. */
export async function openFetcher({ file: { media }, directory }: Settings): Promise<MediaFetcher> {
  const { MediaFetcher } = await import('./fetch/index.js');
  return new MediaFetcher({
    allowedHosts: media.allowed_hosts,
    publicHosts: media.public_hosts,
    folders: media.folders.map((folder) => resolve(directory, folder)),
    maxBytes: media.max_bytes,
    timeoutMs: media.fetch_timeout,
  });
}
