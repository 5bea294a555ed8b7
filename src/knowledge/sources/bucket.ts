import { DomUtils } from 'htmlparser2';
import { Agent, type Dispatcher } from 'undici';
import type { BucketSettings } from '../../config/knowledge-source-schema.js';
import { BucketClient, BucketError, parseXml, textOf } from './bucket-client.js';
import { type Entry, isWanted, type Source } from './source.js';

const [listMs, readMs] = [60_000, 600_000];
const brokeOff = 'the listing broke off';

function parseListing(xml: string): ReturnType<typeof parseXml> {
  if (!xml.includes('<ListBucketResult')) throw new BucketError('the answer is not a listing');
  // The parser closes what was left open, so half a page would pass for a whole one.
  if (!xml.includes('</ListBucketResult>')) throw new BucketError(brokeOff);
  return parseXml(xml);
}

export class Bucket implements Source {
  private readonly client: BucketClient;
  private readonly prefix: string;

  constructor(settings: BucketSettings, dispatcher: Dispatcher = new Agent()) {
    this.client = new BucketClient(settings, dispatcher);
    this.prefix = settings.prefix;
  }

  async *list(signal: AbortSignal): AsyncGenerator<Entry> {
    const { prefix } = this;
    for (let token = ''; ;) {
      const query = { ...(token && { 'continuation-token': token }), 'list-type': '2', prefix };
      const page = parseListing(String(await this.client.get({ query, withinMs: listMs }, signal)));
      for (const object of DomUtils.getElementsByTagName('Contents', page)) {
        const [key, size] = [textOf('Key', object), Number(textOf('Size', object))];
        if (key.endsWith('/')) continue;
        const path = key.slice(prefix.length);
        const version = `${size}-${textOf('ETag', object) || Date.parse(textOf('LastModified', object))}`;
        yield isWanted(path) ? { path, size, version } : { skipped: path };
      }
      if (textOf('IsTruncated', page) === 'false') return;
      const next = textOf('NextContinuationToken', page);
      if (!next || next === token) throw new BucketError(brokeOff);
      token = next;
    }
  }

  read(path: string, signal: AbortSignal): Promise<Buffer> {
    return this.client.get({ key: this.prefix + path, withinMs: readMs }, signal);
  }
}
