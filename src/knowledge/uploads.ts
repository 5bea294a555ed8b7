import { hash, subtle } from 'node:crypto';
import type { BaseSettings } from '../config/knowledge-schema.js';
import { errorCodes, type ErrorName, type GatewayError } from '../core/errors.js';
import { canonicalJson } from '../core/json.js';
import type { StoredDocument, Upload } from './index/index.js';
import type { Content, Report } from './reading/types.js';
import type { DocumentView, NewDocument } from './service.js';

/** What is kept beside a job's staged chunks. */
export interface Checkpoint {
  /** The settings that they were made under. */
  readonly recipe?: string;
  /** Of the upload that they came from. The document's own may be that of a later one, which failed. */
  readonly hash?: string;
  readonly report?: Report;
  /** Those that a passing failure ended, and the last one's cause. */
  readonly attempts?: number;
  readonly error?: string;
}

const textType = 'text';
const inlineHashBytes = 256 * 1024;

export const recipeOf = ({ chunk_size: size, chunk_overlap: overlap, vision }: BaseSettings): string =>
  JSON.stringify([size, overlap, vision]);

export const checkpointOf = ({ report }: { report?: string }): Checkpoint => JSON.parse(report ?? '{}') as Checkpoint;

export const errorText = ({ error, message }: GatewayError): string => `${error}: ${message}`;

async function digestOf(bytes: Buffer): Promise<string> {
  if (bytes.length <= inlineHashBytes) return hash('sha256', bytes);
  return Buffer.from(await subtle.digest('SHA-256', bytes)).toString('hex');
}

/** Its hash covers all that would make the indexed document differ. */
export async function uploadOf(document: NewDocument, settings: BaseSettings): Promise<Upload> {
  const { id, url, metadata = {}, content } = document;
  const file = 'bytes' in content ? content : undefined;
  const bytes = 'bytes' in content ? content.bytes : Buffer.from(content.text);
  const title = document.title ?? (file?.name || id);
  const mediaType = file ? `${file.mediaType ?? ''};name=${file.name ?? ''}` : textType;
  if (document.hash) return { id, title, url, metadata, mediaType, bytes, hash: document.hash };
  const facts = canonicalJson([await digestOf(bytes), title, url, metadata, recipeOf(settings)]);
  return { id, title, url, metadata, mediaType, bytes, hash: hash('sha256', facts) };
}

export const isText = ({ mediaType }: Upload): boolean => mediaType === textType;

export function contentOf(upload: Upload): Content {
  const { id, bytes } = upload;
  if (isText(upload)) return { text: bytes.toString() };
  const [mediaType, ...name] = upload.mediaType.split(';name=');
  return { bytes, mediaType: mediaType || undefined, name: name.join(';name=') || id };
}

function errorOf(text: string | undefined): Pick<DocumentView, 'error' | 'error_message'> {
  if (text === undefined) return { error: null, error_message: null };
  const [, name = '', message = text] = /^(\w+): (.*)$/s.exec(text) ?? [];
  // The index gives up on a job in words of its own.
  return { error: Object.hasOwn(errorCodes, name) ? (name as ErrorName) : 'invalid_media', error_message: message };
}

export const isPending = ({ status }: StoredDocument): boolean => status === 'queued' || status === 'processing';

export function documentView(document: StoredDocument): DocumentView {
  const { id, title, url = null, metadata, status, size, chunks } = document;
  const { report, error: passing } = checkpointOf(document);
  return {
    ...{ id, title, url, metadata, status, size, chunks },
    ...errorOf(isPending(document) ? passing : document.error),
    pages: report?.pages ?? null,
    pages_read: report?.pagesRead ?? null,
    unread: report?.unread ?? [],
    uncaptioned: report?.uncaptioned ?? [],
    created_at: new Date(document.createdAt).toISOString(),
    updated_at: new Date(document.updatedAt).toISOString(),
  };
}
