import { subtle } from 'node:crypto';
import pLimit from 'p-limit';
import type { MediaSettings } from '../config/media-schema.js';
import { GatewayError } from '../core/errors.js';
import { type MediaKind, mediaKinds } from '../core/media.js';

export const maxNameLength = 255;
export const maxUrlLength = 8192;

/** An attachment as a caller sends it: by `url` or as `data`. */
export interface AttachmentSource {
  /** Checked against the bytes. Anything may be sent as a `file`. */
  readonly type?: MediaKind;
  readonly url?: string;
  /** Bytes, base64 or a data: URL. */
  readonly data?: Buffer | string;
  readonly mediaType?: string;
  readonly name?: string;
  /** The position in the query's `history` of the message that it came with, unless that is the latest. */
  readonly earlier?: number;
}

export interface Source extends AttachmentSource {
  readonly data?: Buffer;
  /** Of `data`. */
  readonly hash?: string;
}

const dataUrlHead = /^data:([^,]{0,256});base64,/i;

/** Node skips what is not base64, so the length of the outcome tells whether all of it was. */
function fromBase64(text: string): Buffer | undefined {
  const bytes = Buffer.from(text, 'base64');
  const digits = text.length - (text.endsWith('==') ? 2 : text.endsWith('=') ? 1 : 0);
  return digits % 4 !== 1 && bytes.length === Math.floor(digits * 0.75) ? bytes : undefined;
}

/** Checks the fields of one attachment and decodes its data. `where` names it in a refusal. */
export function readSource(given: { readonly [Field in keyof AttachmentSource]?: unknown }, where: string): Source {
  const refuse = (problem: string): never => {
    throw new GatewayError('invalid_request', `${where}${problem}.`);
  };
  const textIn = (value: unknown, field: string, most = maxNameLength): string | undefined => {
    if (value === undefined || value === null || value === '') return undefined;
    if (typeof value === 'string' && value.length <= most) return value.toWellFormed();
    return refuse(`.${field} must be text of at most ${most} characters`);
  };
  const named = textIn(given.type, 'type')?.toLowerCase();
  const type = mediaKinds.find((kind) => kind === named);
  if (named && !type) refuse(`.type must be one of: ${mediaKinds.join(', ')}`);
  const [name, mediaType] = [textIn(given.name, 'name'), textIn(given.mediaType, 'media_type')];
  const source = { type, name, mediaType, earlier: given.earlier as number | undefined };

  const [sent, other] = [given.data, given.url].filter(Boolean);
  if (!sent || other) refuse(' needs either url or data');
  if (Buffer.isBuffer(given.data)) return { ...source, data: given.data };
  if (typeof sent !== 'string') return refuse(`.${given.data ? 'data' : 'url'} must be text`);
  if (!given.data && !/^data:/i.test(sent)) return { ...source, url: textIn(sent, 'url', maxUrlLength) };
  const [head = '', labelled] = dataUrlHead.exec(sent) ?? [];
  const encoded = sent.slice(head.length);
  // Java's MIME encoder and the base64 command break their lines. A space within one is prose, or a + that was lost.
  const data = fromBase64(encoded) ?? fromBase64(encoded.trim().replace(/[\r\n]\s*/g, ''));
  if (!data) refuse(' is not valid base64, nor a data: URL with ;base64');
  return { ...source, data, mediaType: mediaType ?? textIn(labelled, 'media_type') };
}

/** Hashing is done off the event loop, but on a copy. */
const hashing = pLimit(2);

export async function hashOf(bytes: Buffer): Promise<string> {
  return Buffer.from(await hashing(() => subtle.digest('SHA-256', bytes))).toString('hex');
}

export function tooMany({ max_count }: MediaSettings): GatewayError {
  return new GatewayError('invalid_request', `There are more than ${max_count} attachments (media.max_count).`);
}

export function tooLarge(settings: MediaSettings, limit: 'max_bytes' | 'max_request_bytes'): GatewayError {
  const what = limit === 'max_bytes' ? 'An attachment is' : 'Together, the attachments are';
  return new GatewayError('media_too_large', `${what} larger than ${settings[limit]} bytes (media.${limit}).`);
}

export function checkSizes(sizes: readonly number[], settings: MediaSettings): void {
  if (sizes.length > settings.max_count) throw tooMany(settings);
  if (sizes.some((size) => size > settings.max_bytes)) throw tooLarge(settings, 'max_bytes');
  const total = sizes.reduce((sum, size) => sum + size, 0);
  if (total > settings.max_request_bytes) throw tooLarge(settings, 'max_request_bytes');
}

/** Checks and hashes what a query brings, without fetching anything. */
export async function identify(given: readonly AttachmentSource[], settings: MediaSettings): Promise<Source[]> {
  const sources = given.map((source, index) => readSource(source, `attachments[${index}]`));
  checkSizes(
    sources.map(({ data }) => data?.length ?? 0),
    settings,
  );
  const identified: Source[] = [];
  for (const source of sources) identified.push({ ...source, hash: source.data && (await hashOf(source.data)) });
  return identified;
}
