import { LRUCache } from 'lru-cache';
import type { MediaSettings } from '../config/media-schema.js';
import type { Settings } from '../config/settings.js';
import { GatewayError } from '../core/errors.js';
import type { Media } from '../core/media.js';
import { mayHaveTakenEffect, Outage, publicMessage } from '../tools/failures.js';
import type { Transcriber } from '../tools/media/transcriber.js';
import { Allowance } from './allowance.js';
import type { Fetched, MediaFetcher } from './fetch/index.js';
import { openFetcher } from './fetcher.js';
import { pack, type Way, ways } from './renditions.js';

const transcriptTimeoutMs = 5 * 60_000;

/** What all sessions share of media, under one reading of the configuration. */
export class MediaService {
  readonly settings: MediaSettings;
  readonly uploads: Allowance;
  /** For fetches and downloads. It is apart, since a request may wait for it while it holds its upload. */
  readonly transfers: Allowance;
  /** Stored blobs that a request here holds anyway, by session and name. Its run need not read them back. */
  readonly atHand = new Map<string, Buffer>();
  private fetcher?: Promise<MediaFetcher>;
  /** Spares the work when several sessions, or overlapping retries, bring the same bytes. */
  private readonly recent = new LRUCache<string, Buffer, () => Promise<Buffer>>({
    maxSize: 32 * 1024 * 1024,
    sizeCalculation: ({ length }) => length + 1024,
    ttl: 5 * 60_000,
    ttlAutopurge: true,
    ignoreFetchAbort: true,
    fetchMethod: (_name, _stale, { context: make }) => make(),
  });

  constructor(
    private readonly all: Settings,
    readonly transcriber?: Transcriber,
  ) {
    this.settings = all.file.media;
    this.uploads = new Allowance(this.settings.max_in_flight);
    this.transfers = new Allowance(this.settings.max_in_flight);
  }

  async fetch(url: string): Promise<Fetched> {
    return (await (this.fetcher ??= openFetcher(this.all))).fetch(url);
  }

  /** A packed rendition. `name` must tell tenants apart, so that not even the time it takes is shared. */
  render(name: string, way: Way, open: () => Promise<Media>): Promise<Buffer> {
    const means = { settings: this.settings, transcribe: (media: Media) => this.transcribe(media) };
    return this.recent.forceFetch(name, { context: async () => pack(await ways[way](await open(), means)) });
  }

  async close(): Promise<void> {
    await (await this.fetcher)?.close();
  }

  private async transcribe(media: Media): Promise<string> {
    try {
      return (await this.transcriber?.transcribe(media, AbortSignal.timeout(transcriptTimeoutMs))) ?? '';
    } catch (cause) {
      if (cause instanceof GatewayError) throw cause;
      const reason = publicMessage(cause);
      const passing = reason === undefined || cause instanceof Outage || mayHaveTakenEffect(cause);
      const message = `The audio could not be transcribed. ${reason ?? 'Try again later.'}`;
      throw new GatewayError(passing ? 'upstream_unavailable' : 'invalid_media', message, { cause });
    }
  }
}
