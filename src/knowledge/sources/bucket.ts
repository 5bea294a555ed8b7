import { GetObjectCommand, ListObjectsV2Command, S3Client } from '@aws-sdk/client-s3';
import type { BucketSettings } from '../../config/knowledge-source-schema.js';
import { type Entry, isWanted, type Source } from './source.js';

const [listMs, readMs] = [60_000, 600_000];

/** Left without credentials, the library would look for the machine's own. */
const anonymous = {
  credentials: { accessKeyId: '', secretAccessKey: '' },
  signer: { sign: <Request>(request: Request) => Promise.resolve(request) },
};

const within = (ms: number, signal: AbortSignal): { abortSignal: AbortSignal } => ({
  abortSignal: AbortSignal.any([signal, AbortSignal.timeout(ms)]),
});

export class Bucket implements Source {
  private readonly client: S3Client;

  constructor(private readonly settings: BucketSettings) {
    const { endpoint, region, pathStyle, credentials } = settings;
    this.client = new S3Client({
      ...(credentials ? { credentials: { ...credentials } } : anonymous),
      endpoint,
      region,
      forcePathStyle: pathStyle,
      followRegionRedirects: true,
      ignoreConfiguredEndpointUrls: true,
      defaultsMode: 'standard',
      // Amazon's checksum headers are not part of what other servers implement.
      responseChecksumValidation: 'WHEN_REQUIRED',
    });
  }

  async *list(signal: AbortSignal): AsyncGenerator<Entry> {
    const { bucket: Bucket, prefix: Prefix } = this.settings;
    for (let ContinuationToken: string | undefined; ;) {
      const listing = new ListObjectsV2Command({ Bucket, Prefix, ContinuationToken });
      const page = await this.client.send(listing, within(listMs, signal));
      for (const { Key = '', Size: size = 0, ETag, LastModified } of page.Contents ?? []) {
        const path = Key.slice(Prefix.length);
        if (Key.endsWith('/')) continue;
        yield isWanted(path)
          ? { path, size, version: `${size}-${ETag ?? LastModified?.getTime()}` }
          : { skipped: path };
      }
      if (page.IsTruncated === false) return;
      if (!page.NextContinuationToken || page.NextContinuationToken === ContinuationToken) {
        throw Object.assign(new Error(), { code: 'the listing broke off' });
      }
      ContinuationToken = page.NextContinuationToken;
    }
  }

  async read(path: string, signal: AbortSignal): Promise<Buffer> {
    const { bucket: Bucket, prefix } = this.settings;
    const { Body } = await this.client.send(
      new GetObjectCommand({ Bucket, Key: prefix + path }),
      within(readMs, signal),
    );
    const bytes = (await Body?.transformToByteArray()) ?? new Uint8Array();
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  }
}
