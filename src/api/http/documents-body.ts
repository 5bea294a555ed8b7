import { hash } from 'node:crypto';
import { setImmediate as nextTick } from 'node:timers/promises';
import { isDeepStrictEqual, promisify } from 'node:util';
import { unzip } from 'node:zlib';
import { createParamDecorator } from '@nestjs/common';
import { GatewayError } from '../../core/errors.js';
import { isObject } from '../../core/json.js';
import type { Knowledge } from '../../knowledge/knowledge.js';
import { limits, type NewDocument } from '../../knowledge/service.js';
import { documentIdRule, DocumentsDto, TextDocumentDto, UploadDto } from '../dto/knowledge-requests.js';
import { Exchange } from './exchange.js';
import { inflationFailure, parseBody } from './json-body.js';
import { inOwnTick, isMultipart, restOf, UnreadBody } from './unread-body.js';
import { Valid } from './validation.pipe.js';

/** Reads the body, once the caller has been admitted to the base. With an id, the body is that one document. */
export type ReadDocuments = (knowledge: Knowledge, base: string, id?: string) => Promise<NewDocument[]>;

const checkedPerTick = 200;
const valid = { list: new Valid(DocumentsDto), text: new Valid(TextDocumentDto), form: new Valid(UploadDto) };
const invalid = (message: string): GatewayError => new GatewayError('invalid_request', message);
const digestOf = (content: string | Buffer): string => hash('sha256', content).slice(0, 32);

function tooMuchJson(): GatewayError {
  const message = `The body is larger than ${limits.jsonBytes} bytes. Send fewer documents at once, or send files.`;
  return new GatewayError('body_too_large', message);
}

async function readJson(exchange: Exchange, { start }: UnreadBody): Promise<unknown> {
  const chunks = start.splice(0);
  let size = chunks.reduce((total, { length }) => total + length, 0);
  for await (const chunk of restOf(exchange.incoming)) {
    if ((size += chunk.length) > limits.jsonBytes) throw tooMuchJson();
    chunks.push(chunk);
  }
  let json: Buffer = Buffer.concat(chunks.splice(0));
  if ((exchange.header('content-encoding') ?? 'identity') !== 'identity') {
    json = await promisify(unzip)(json, { maxOutputLength: limits.jsonBytes }).catch((error: unknown) => {
      throw (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE' ? tooMuchJson() : inflationFailure(error);
    });
  }
  // The parser that keeps long integers would take seconds. The checks that follow refuse one that was rounded.
  return inOwnTick(() => parseBody(json, { 'content-type': exchange.header('content-type') }, JSON.parse));
}

function textDocument(item: unknown): NewDocument {
  const { id, title, url, metadata, text } = valid.text.transform(item);
  return { id: id ?? digestOf(text), title, url, metadata, content: { text } };
}

async function textDocuments(body: unknown): Promise<NewDocument[]> {
  const documents: NewDocument[] = [];
  for (const [index, item] of valid.list.transform(body).documents.entries()) {
    if (!isObject(item)) throw invalid(`documents[${index}] must be an object with a text.`);
    try {
      documents.push(textDocument(item));
    } catch (error) {
      throw invalid(`documents[${index}]: ${(error as Error).message}`);
    }
    if (index % checkedPerTick === checkedPerTick - 1) await nextTick();
  }
  return documents;
}

async function files(exchange: Exchange, fileBytes: number, totalBytes: number, only?: string): Promise<NewDocument[]> {
  const { readFiles } = await import('./multipart.js');
  const form = await readFiles(exchange.incoming, {
    fileBytes,
    totalBytes,
    files: limits.files,
    asSent: true,
    refusal: (limit) =>
      limit === 'files'
        ? invalid(`A request can hold at most ${limits.files} files.`)
        : tooManyBytes(
            limit === 'fileBytes' ? `A file is larger than ${fileBytes} bytes (max_file_bytes).` : totalBytes,
          ),
  });
  const { id, title, url, metadata, file } = valid.form.transform(form.fields);
  if (file !== undefined || form.files.length === 0) throw invalid('Send a part named "file" that has a filename.');
  if (form.files.length > 1 && (only ?? id ?? title ?? url) !== undefined)
    throw invalid('id, title and url go with one file. Send each file in a request of its own, or leave them out.');
  return form.files.map(({ name, media_type: mediaType, data: bytes }) => {
    const named = id ?? only ?? (name || digestOf(bytes));
    const problem = documentIdRule(named);
    if (problem) throw invalid(`A file's name ${problem}. Rename the file, or send an id.`);
    return { id: named, title, url, metadata, content: { bytes, name, mediaType } };
  });
}

function tooManyBytes(limit: string | number): GatewayError {
  const message = typeof limit === 'string' ? limit : `The files are larger than ${limit} bytes together. Send fewer.`;
  return new GatewayError('media_too_large', message);
}

function distinct(documents: NewDocument[], only?: string): NewDocument[] {
  if (only !== undefined && documents[0]?.id !== only) throw invalid('The id in the body is not that in the path.');
  const seen = new Map<string, NewDocument>();
  for (const document of documents) {
    const earlier = seen.get(document.id);
    if (earlier && !isDeepStrictEqual(earlier, document))
      throw invalid(`Two different documents have the id "${document.id}". Give each an id or a name of its own.`);
    seen.set(document.id, document);
  }
  return [...seen.values()];
}

export const DocumentsBody = createParamDecorator((_data: unknown, context): ReadDocuments => {
  const { body } = context.getArgByIndex<{ body: unknown }>(0);
  const exchange = Exchange.in(context);
  return async (knowledge, base, id) => {
    const form = isMultipart(exchange.incoming);
    const fileBytes = knowledge.base(base).max_file_bytes;
    const totalBytes = form ? Math.max(fileBytes, limits.formBytes) : limits.jsonBytes;
    if (form || body instanceof UnreadBody) {
      const declared = exchange.header('content-encoding') ? undefined : exchange.header('content-length');
      const share = await knowledge.uploads.take(Math.min(Number(declared ?? totalBytes), totalBytes));
      exchange.whenClosed(() => share.keep(0));
    }
    if (form) return distinct(await files(exchange, fileBytes, totalBytes, id), id);
    const json = body instanceof UnreadBody ? await readJson(exchange, body) : body;
    if (id === undefined) return distinct(await textDocuments(json));
    return distinct([textDocument(isObject(json) ? { ...json, id: json.id ?? id } : json)], id);
  };
});
