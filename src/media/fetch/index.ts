import type { Dispatcher } from 'undici';
import { GatewayError } from '../../core/errors.js';
import { invalid } from '../processing/refusals.js';
import { download } from './download.js';
import type { Fetched } from './fetched.js';
import { guardedAgent } from './guarded-agent.js';
import { readLocalFile } from './local-file.js';

export type { Fetched };

export interface FetcherSettings {
  /** Hosts that need not be public: `files.internal`, `10.0.0.5:9000`, `*.corp.example`. */
  readonly allowedHosts: readonly string[];
  /** Whether any public host may be asked too. */
  readonly publicHosts: boolean;
  /** The only folders that `file://` can read. */
  readonly folders: readonly string[];
  readonly maxBytes: number;
  /** For one fetch, with its redirects and its body. */
  readonly timeoutMs: number;
}

/** Fetches URLs that a caller or a model chose. Its errors name the host at most, since a URL may be signed. */
export class MediaFetcher {
  private readonly dispatcher: Dispatcher;

  constructor(private readonly settings: FetcherSettings) {
    this.dispatcher = guardedAgent(settings.allowedHosts, settings.publicHosts, settings.timeoutMs);
  }

  async fetch(address: string, signal?: AbortSignal): Promise<Fetched> {
    const { folders, maxBytes, timeoutMs } = this.settings;
    const url = URL.parse(address);
    if (!url) throw invalid('The media URL is not a valid absolute URL.');
    const timeout = AbortSignal.timeout(timeoutMs);
    const limits = { maxBytes, signal: signal ? AbortSignal.any([signal, timeout]) : timeout };
    try {
      if (url.protocol === 'file:') return await readLocalFile(url, folders, limits);
      return await download(url, this.dispatcher, limits);
    } catch (cause) {
      signal?.throwIfAborted();
      if (cause instanceof GatewayError) throw cause;
      const source = url.host || 'its folder';
      if (timeout.aborted) throw invalid(`The media did not arrive from ${source} within ${timeoutMs / 1000} s.`);
      const { code = 'a broken reply' } = cause as NodeJS.ErrnoException;
      throw invalid(`The media could not be fetched from ${source} (${code}).`, cause);
    }
  }

  close(): Promise<void> {
    return this.dispatcher.destroy();
  }
}
