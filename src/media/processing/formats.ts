import { extname } from 'node:path';
import { fileTypeFromBuffer } from 'file-type';
import type { MediaKind } from '../../core/media.js';
import { docx, pdf, xlsx } from './media-types.js';
import { damaged } from './refusals.js';
import type { Claimed } from './types.js';

const extensions: Readonly<Record<string, string>> = {
  'text/plain': 'txt log',
  'text/markdown': 'md markdown',
  'text/csv': 'csv tsv',
  'text/html': 'html htm xhtml',
  'application/json': 'json',
  'image/*': 'jpg jpeg jfif png gif webp avif tif tiff heic heif bmp svg',
  'audio/*': 'mp3 wav m4a aac ogg opus flac amr',
  'video/*': 'mp4 m4v mov webm mkv avi',
  [pdf]: 'pdf',
  [docx]: 'docx',
  [xlsx]: 'xlsx',
};

const usualNames: Readonly<Record<string, string>> = {
  'image/apng': 'image/png',
  'audio/x-m4a': 'audio/mp4',
  'video/x-m4v': 'video/mp4',
};

const essence = (mediaType: string): string => mediaType.replace(/;.*/s, '').trim().toLowerCase();

export function kindOf(mediaType: string): MediaKind {
  return (['image', 'audio', 'video'] as const).find((kind) => mediaType.startsWith(`${kind}/`)) ?? 'file';
}

/** Whether a file of this name is a document or an image that can be read. */
export function isReadable(name: string): boolean {
  const [type] = claimedTypes({ name });
  return !!type && !/^(audio|video)/.test(type) && !/\.(heic|heif|bmp|svg)$/i.test(name);
}

/** What the sender's media type and file name suggest, in that order, without those that say nothing. */
export function claimedTypes({ mediaType = '', name = '' }: Claimed): string[] {
  const extension = extname(name).slice(1).toLowerCase();
  const byName = Object.keys(extensions).find((type) => extensions[type]?.split(' ').includes(extension));
  return [essence(mediaType), byName ?? ''].filter(
    (type) => Object.hasOwn(extensions, type) || kindOf(type) !== 'file',
  );
}

/** `undefined` unless the bytes are text. Asked first, since a CSV file that begins with "BMW" has a bitmap's signature. */
function textType(bytes: Buffer, claims: readonly string[]): string | undefined {
  const start = bytes.toString('latin1', 0, 4096);
  // UTF-16: a byte order mark (that is not the start of an MPEG audio frame), or Latin letters between zeros.
  const wide = /^(\xff\xfe|\xfe\xff|([\t\n\r -~]\0){8}|(\0[\t\n\r -~]){8})/.test(start) && !start.includes('\0\0\0');
  // eslint-disable-next-line no-control-regex -- control characters are what tells binary data from text
  if (!wide && /[\0-\x06\x0e-\x19\x1c-\x1f]|^#!AMR/.test(start)) return undefined;
  const head = start.replace(/^[\xef\xbb\xbf\xfe\xff]+|\0/g, '').trimStart();
  if (head.startsWith('%PDF-')) return pdf;
  if (head.startsWith('{\\rtf')) return 'application/rtf';
  if (/^(<[?!][^>]*>\s*)*<svg[\s>]/.test(head)) return 'image/svg+xml';
  const claimed = claims.find((type) => /^text\/(?!plain)|json$/.test(type));
  return claimed ?? (/^(<\?[^>]*>\s*)?<(!doctype html|html)[\s>]/i.test(head) ? 'text/html' : 'text/plain');
}

const withoutZeros = (bytes: Buffer): Buffer => Buffer.from(bytes.filter(Boolean));

/** Claims only choose among the kinds of text, which have no signature. */
export async function realType(bytes: Buffer, claims: readonly string[]): Promise<string> {
  const text = textType(bytes, claims);
  if (text) return text;
  const found = await fileTypeFromBuffer(bytes).catch(damaged('file'));
  if (!found && bytes.subarray(0, 1024).includes('%PDF-')) return pdf;
  // Exports of fixed-width fields leave zeros in text.
  const padded = !found && claims[0]?.startsWith('text/') && withoutZeros(bytes.subarray(0, 4096));
  const labelled = padded && padded.length > 0 && textType(padded, claims);
  if (labelled) return labelled;
  const type = essence(found?.mime ?? 'application/octet-stream');
  return usualNames[type] ?? type;
}
