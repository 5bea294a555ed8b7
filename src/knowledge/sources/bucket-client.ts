import { hash } from 'node:crypto';
import { isIP } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { AwsV4Signer } from 'aws4fetch';
import { DomUtils, parseDocument } from 'htmlparser2';
import type { Dispatcher } from 'undici';
import type { BucketSettings } from '../../config/knowledge-source-schema.js';
import { backOffMs, jittered } from '../../resilience/waiting.js';

const retries = 2;
const backOff = { firstMs: 100, maxMs: 1000 };
const emptyBody = { 'x-amz-content-sha256': hash('sha256', '') };

/** Its `code` is shown to callers. */
export class BucketError extends Error {
  constructor(
    readonly code: string,
    readonly status?: number,
    readonly rightRegion?: string,
  ) {
    super(code);
  }
}

export const parseXml = (xml: string): ReturnType<typeof parseDocument> => parseDocument(xml, { xmlMode: true });

export const textOf = (name: string, parent: Parameters<typeof DomUtils.getElementsByTagName>[1]): string =>
  DomUtils.textContent(DomUtils.getElementsByTagName(name, parent, true, 1));

/** As a signature has it. Servers differ on what a bare `+` or `*` means. */
const escape = (text: string): string =>
  encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

function addressOf({ bucket, endpoint, pathStyle }: BucketSettings, region: string): { origin: string; root: string } {
  const domain = { cn: 'amazonaws.com.cn', eusc: 'amazonaws.eu' }[region.replace(/-.*/, '')] ?? 'amazonaws.com';
  const { protocol, host, hostname, pathname, origin } = new URL(endpoint ?? `https://s3.${region}.${domain}`);
  const root = pathname.replace(/\/*$/, '/');
  // A certificate's wildcard does not cover a name with dots.
  const fitsHost = (protocol === 'https:' ? /^[a-z\d-]+$/ : /^[a-z\d.-]+$/).test(bucket);
  return pathStyle || !fitsHost || isIP(hostname.replace(/[[\]]/g, ''))
    ? { origin, root: `${root}${bucket}/` }
    : { origin: `${protocol}//${bucket}.${host}`, root };
}

/** Takes single words only, since the rest of an answer can repeat the key's id and the token. */
function refusalOf({ statusCode, headers }: Dispatcher.ResponseData, body: string, region: string): BucketError {
  const answer = parseXml(body);
  const [code = 'refused'] = /^[\w.]{1,64}$/.exec(textOf('Code', answer)) ?? [];
  const [named] = /^[a-z\d-]{1,32}$/.exec(String(headers['x-amz-bucket-region'] ?? textOf('Region', answer))) ?? [];
  const rightRegion = named !== region && [301, 307, 400].includes(statusCode) ? named : undefined;
  const advice = rightRegion ? `: the bucket's region is ${rightRegion}` : '';
  return new BucketError(`${code}, HTTP ${statusCode}${advice}`, statusCode, rightRegion);
}

const mayPass = (error: unknown): boolean =>
  !(error instanceof BucketError) || [429, 500, 502, 503, 504].includes(error.status ?? 0);

export interface Wanted {
  /** None for the bucket itself. */
  readonly key?: string;
  readonly query?: Readonly<Record<string, string>>;
  readonly withinMs: number;
}

/** GET requests to one bucket, signed when there is a key. */
export class BucketClient {
  private region: string;

  constructor(
    private readonly settings: BucketSettings,
    private readonly dispatcher: Dispatcher,
  ) {
    this.region = settings.region;
  }

  async get(wanted: Wanted, stop: AbortSignal): Promise<Buffer> {
    const deadline = AbortSignal.timeout(wanted.withinMs);
    const signal = AbortSignal.any([stop, deadline]);
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.send(wanted, signal);
      } catch (error) {
        deadline.throwIfAborted();
        // Only Amazon's endpoints follow from a region.
        const moved = error instanceof BucketError && !this.settings.endpoint && error.rightRegion;
        if (attempt === retries || !(moved || mayPass(error))) throw error;
        if (moved) this.region = moved;
        else await sleep(jittered(backOffMs(attempt, backOff)), undefined, { signal });
      }
    }
  }

  private async send({ key = '', query = {} }: Wanted, signal: AbortSignal): Promise<Buffer> {
    const { region } = this;
    const { origin, root } = addressOf(this.settings, region);
    const pathname = root + key.split('/').map(escape).join('/');
    const pairs = Object.entries(query).map(([name, value]) => `${name}=${escape(value)}`);
    const path = pairs.length ? `${pathname}?${pairs.join('&')}` : pathname;
    const headers = await this.sign(origin + path, pathname, region);
    // Unlike fetch, this follows no redirect with the token, and leaves a key's dots and an object's encoding alone.
    const response = await this.dispatcher.request({ method: 'GET', origin, path, headers, signal });
    const body = Buffer.from(await response.body.arrayBuffer());
    if (response.statusCode !== 200) throw refusalOf(response, body.toString(), region);
    return body;
  }

  private async sign(url: string, pathname: string, region: string): Promise<Record<string, string>> {
    const { credentials } = this.settings;
    if (!credentials) return {};
    try {
      const signer = new AwsV4Signer({ ...credentials, url, region, service: 's3', headers: emptyBody });
      // The library's own has been through URL, which resolves `.` and `..`.
      signer.encodedPath = pathname;
      return Object.fromEntries((await signer.sign()).headers);
    } catch {
      // The error quotes the header that it refuses.
      throw new BucketError('access_key_id or session_token has a character that no header can hold');
    }
  }
}
