import { promisify } from 'node:util';
import { unzip } from 'node:zlib';
import { createParamDecorator, Injectable, type PipeTransform, type Type } from '@nestjs/common';
import type { MediaSettings } from '../../config/media-schema.js';
import { AgentGateway } from '../../gateway.js';
import type { Share } from '../../media/allowance.js';
import { tooLarge } from '../../media/sources.js';
import { Exchange } from './exchange.js';
import { inflationFailure, maxBodyBytes, notJson } from './json-body.js';
import { parseLargeJson } from './large-json.js';
import { Spool } from './spool.js';
import { inOwnTick, isMultipart, restOf, UnreadBody } from './unread-body.js';
import { Valid } from './validation.pipe.js';

/** Base64 with line breaks, escaped for JSON, and everything else that a body may hold. */
const bodyLimit = (settings: MediaSettings): number => Math.ceil(settings.max_request_bytes * 1.45) + maxBodyBytes;

class Upload {
  constructor(
    readonly exchange: Exchange,
    readonly start: Buffer[],
  ) {}
}

async function readJson({ exchange, start }: Upload, settings: MediaSettings, share: Share): Promise<unknown> {
  const limit = bodyLimit(settings);
  const spool = new Spool(limit);
  try {
    for (const chunk of start.splice(0)) spool.add(chunk);
    for await (const chunk of restOf(exchange.incoming)) {
      if (!spool.add(chunk)) throw tooLarge(settings, 'max_request_bytes');
    }
    let json = spool.view();
    if ((exchange.header('content-encoding') ?? 'identity') !== 'identity') {
      json = await promisify(unzip)(json, { maxOutputLength: limit }).catch(inflationFailure);
    }
    share.keep(json.length);
    return await inOwnTick(() => parseLargeJson(json, exchange.header('content-type')));
  } finally {
    spool.clear();
  }
}

async function readForm({ incoming }: Exchange, settings: MediaSettings, share: Share): Promise<unknown> {
  const { readMultipart } = await import('./multipart.js');
  const before = incoming.socket.bytesRead - incoming.readableLength;
  const body = await readMultipart(incoming, settings);
  share.keep(incoming.socket.bytesRead - before);
  return body;
}

@Injectable()
class UploadPipe implements PipeTransform {
  constructor(private readonly gateway: AgentGateway) {}

  transform(body: unknown): unknown {
    return body instanceof Upload ? this.read(body) : body;
  }

  /** Until there is room for it, the body is left in the socket. It counts until its reply has been sent. */
  private async read(upload: Upload): Promise<unknown> {
    const { settings, uploads } = this.gateway.media;
    const { exchange } = upload;
    const { incoming } = exchange;
    const limit = bodyLimit(settings);
    const declared = Number(exchange.header('content-length') ?? limit);
    if (declared > limit) throw tooLarge(settings, 'max_request_bytes');
    const share = await uploads.take(exchange.header('content-encoding') ? limit : declared);
    exchange.whenClosed(() => share.keep(0));
    return isMultipart(incoming) ? readForm(exchange, settings, share) : readJson(upload, settings, share);
  }
}

const Body = createParamDecorator(({ form }: { form: boolean }, context) => {
  const { body } = context.getArgByIndex<{ body: unknown }>(0);
  // A host application on Express leaves a multipart body unread too.
  if (!(body instanceof UnreadBody) && body !== undefined) return body;
  const exchange = Exchange.in(context);
  if (!isMultipart(exchange.incoming)) return body && new Upload(exchange, body.start);
  if (!form) throw notJson();
  return new Upload(exchange, []);
});

/** A body that may carry media. With a class, it is checked against that, and may also come as a multipart form. */
export function MediaBody(type?: Type<object>): ParameterDecorator {
  return type ? Body({ form: true }, UploadPipe, new Valid(type)) : Body({ form: false }, UploadPipe);
}
