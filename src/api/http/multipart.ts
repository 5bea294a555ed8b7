import type { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import busboy from 'busboy';
import type { MediaSettings } from '../../config/media-schema.js';
import { GatewayError } from '../../core/errors.js';
import { isObject, parseJson } from '../../core/json.js';
import { tooLarge, tooMany } from '../../media/sources.js';
import { bodyTooLarge, maxBodyBytes, parseBody } from './json-body.js';
import { Spool } from './spool.js';
import { inOwnTick, restOf } from './unread-body.js';

/** A part of this name holds the whole query as JSON, as Spring's `@RequestPart` sends an object. */
const wholeQuery = 'query';
const jsonFields = new Set([wholeQuery, 'metadata', 'output_schema', 'attachments', 'wait_seconds', 'supersede']);
const maxFields = 64;

interface Form {
  readonly fields: [name: string, value: string | Buffer][];
  readonly files: { readonly name?: string; readonly media_type?: string; readonly spool: Spool }[];
}

export interface FormLimits {
  readonly fileBytes: number;
  readonly totalBytes: number;
  readonly files: number;
  /** Keeps the folders in a file's name, and leaves an empty file for the caller to judge. */
  readonly asSent?: boolean;
  refusal(limit: 'fileBytes' | 'totalBytes' | 'files'): GatewayError;
}

export interface FormContent {
  readonly fields: Record<string, unknown>;
  readonly files: { readonly name?: string; readonly media_type?: string; readonly data: Buffer }[];
}

function invalid(problem: string, cause?: unknown): GatewayError {
  return new GatewayError('invalid_request', `The multipart body ${problem}.`, { cause });
}

function readForm(incoming: IncomingMessage, most: FormLimits, spools: Spool[]): Promise<Form> {
  const limits = { fieldSize: maxBodyBytes + 1, fields: maxFields, files: most.files + maxFields };
  return new Promise((resolve, reject) => {
    let parser: busboy.Busboy;
    try {
      parser = busboy({ headers: incoming.headers, defParamCharset: 'utf8', preservePath: most.asSent, limits });
    } catch (cause) {
      return reject(invalid('needs a boundary in its Content-Type', cause));
    }
    const form: Form = { fields: [], files: [] };
    const source = Readable.from(restOf(incoming), { highWaterMark: 1 });
    let [fieldBytes, fileBytes] = [0, 0];
    const refuse = (error: Error): void => {
      source.destroy().once('close', () => incoming.resume());
      reject(error);
    };
    const broken = (cause: unknown): void => refuse(invalid('is malformed or cut off', cause));
    const addField = (name: string, value: string | Buffer): void => {
      if ((fieldBytes += Buffer.byteLength(value)) > maxBodyBytes) refuse(bodyTooLarge());
      else form.fields.push([name, value]);
    };
    const addFile = (field: string, stream: Readable, { filename, mimeType }: busboy.FileInfo): void => {
      const spool = new Spool(most.fileBytes);
      spools.push(spool);
      stream.on('error', broken).on('data', (chunk: Buffer) => {
        if (!spool.add(chunk)) refuse(most.refusal('fileBytes'));
        if ((fileBytes += chunk.length) > most.totalBytes) refuse(most.refusal('totalBytes'));
      });
      stream.on('end', () => {
        const { size } = spool;
        if (field === wholeQuery) return addField(field, Buffer.from(spool.view()));
        // A browser sends this for a file input that was left empty.
        if (size === 0 && !filename) return;
        if (size === 0 && !most.asSent) return refuse(invalid('holds an empty file'));
        // text/plain is also what a part without a type is said to be.
        form.files.push({ name: filename, media_type: mimeType === 'text/plain' ? undefined : mimeType, spool });
        if (form.files.length > most.files) refuse(most.refusal('files'));
      });
    };
    parser.on('field', (name, value: string | undefined) => {
      if (value === undefined) refuse(invalid('has a field in an unknown charset'));
      else addField(name, value);
    });
    parser.on('file', addFile).on('fieldsLimit', () => refuse(invalid(`has more than ${maxFields} fields`)));
    parser.on('filesLimit', () => refuse(most.refusal('files')));
    parser.on('error', broken).on('close', () => resolve(form));
    source.on('error', refuse).pipe(parser);
  });
}

function valueOf(name: string, value: string | Buffer): unknown {
  if (typeof value !== 'string') return parseBody(value, { 'content-type': 'application/json' });
  if (value === '') return undefined;
  try {
    return jsonFields.has(name) ? parseJson(value) : value;
  } catch (cause) {
    throw invalid(`must hold JSON in its field "${name}". A file needs a filename`, cause);
  }
}

function contentOf({ fields, files }: Form): FormContent {
  const body = new Map<string, unknown>();
  for (const [field = '', sent] of fields) {
    const value = valueOf(field, sent);
    for (const [name, item] of field === wholeQuery && isObject(value)
      ? Object.entries(value)
      : [[field, value] as const]) {
      if (body.has(name)) throw invalid(`has the field "${name.slice(0, 100)}" twice`);
      body.set(name, item);
    }
  }
  const uploads = files.map(({ spool, ...file }) => ({ ...file, data: Buffer.from(spool.view()) }));
  return { fields: Object.fromEntries(body), files: uploads };
}

/** Every part with a filename is a file, whatever the part is called. */
export async function readFiles(incoming: IncomingMessage, limits: FormLimits): Promise<FormContent> {
  if (incoming.headers['content-encoding']) {
    throw new GatewayError('unsupported_media_type', 'Send a multipart body without a Content-Encoding.');
  }
  const spools: Spool[] = [];
  try {
    const form = await readForm(incoming, limits, spools);
    return await inOwnTick(() => contentOf(form));
  } finally {
    for (const spool of spools) spool.clear();
  }
}

/** A form as the query that it stands for, with its files as attachments. */
export async function readMultipart(incoming: IncomingMessage, settings: MediaSettings): Promise<object> {
  const { fields, files } = await readFiles(incoming, {
    fileBytes: settings.max_bytes,
    totalBytes: settings.max_request_bytes,
    files: settings.max_count,
    refusal: (limit) =>
      limit === 'files'
        ? tooMany(settings)
        : tooLarge(settings, limit === 'fileBytes' ? 'max_bytes' : 'max_request_bytes'),
  });
  return { ...fields, attachments: [fields.attachments ?? [], files].flat() };
}
