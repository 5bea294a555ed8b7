import type { IncomingMessage } from 'node:http';
import { setImmediate as nextTick } from 'node:timers/promises';
import pLimit from 'p-limit';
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

function cutOff(cause: unknown): GatewayError {
  return new GatewayError('invalid_request', 'The body ended before it was whole.', { cause });
}

const bytesPerTick = 128 * 1024;
const oneAtATime = pLimit(1);

/** The rest of a body, at a pace that leaves the event loop to others. Stopping early keeps the connection. */
export async function* restOf(incoming: IncomingMessage): AsyncGenerator<Buffer> {
  if (incoming.readableEnded) return;
  let inThisTick = 0;
  try {
    for await (const chunk of incoming.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      yield chunk;
      if ((inThisTick += chunk.length) >= bytesPerTick) inThisTick = await nextTick(0);
    }
  } catch (error) {
    throw cutOff(error);
  }
}

/** For work on megabytes, which takes some milliseconds. Uploads that end together must not add up to a stall. */
export function inOwnTick<Value>(work: () => Value): Promise<Value> {
  return oneAtATime(() => nextTick().then(work));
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
