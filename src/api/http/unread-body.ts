import type { IncomingMessage } from 'node:http';
import { GatewayError } from '../../core/errors.js';
import { maxBodyBytes, parseBody } from './json-body.js';

/** A body that is large or multipart. The rest is read only for a caller who has passed the guard, and only as media. */
export class UnreadBody {
  constructor(
    readonly incoming: IncomingMessage,
    /** What was read before its size was known. */
    readonly start: Buffer[] = [],
  ) {}
}

export function isMultipart({ headers }: IncomingMessage): boolean {
  return /^multipart\/form-data/i.test(headers['content-type'] ?? '');
}

export function cutOff(cause: unknown): GatewayError {
  return new GatewayError('invalid_request', 'The body ended before it was whole.', { cause });
}

/** The server's one body parser. It gives parsed JSON, or an `UnreadBody`. */
export function readSmallBody(incoming: IncomingMessage, done: (error: Error | null, body?: unknown) => void): void {
  if (Number(incoming.headers['content-length']) > maxBodyBytes || isMultipart(incoming))
    return done(null, new UnreadBody(incoming));
  const chunks: Buffer[] = [];
  let size = 0;
  const onError = (error: Error): void => done(cutOff(error));
  const onData = (chunk: Buffer): void => {
    chunks.push(chunk);
    if ((size += chunk.length) <= maxBodyBytes) return;
    incoming.pause().off('data', onData).off('end', onEnd).off('error', onError);
    done(null, new UnreadBody(incoming, chunks));
  };
  const onEnd = (): void => {
    incoming.off('error', onError);
    let body: unknown;
    try {
      body = parseBody((chunks.length === 1 && chunks[0]) || Buffer.concat(chunks), incoming.headers);
    } catch (error) {
      // It was compressed, and may be large because it holds media.
      if ((error as GatewayError).error !== 'body_too_large') return done(error as Error);
      body = new UnreadBody(incoming, chunks);
    }
    done(null, body);
  };
  incoming.on('data', onData).on('end', onEnd).on('error', onError);
}
