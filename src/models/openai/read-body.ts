import { StringDecoder } from 'node:string_decoder';
import { createParser } from 'eventsource-parser';
import type { Dispatcher } from 'undici';
import { BadReply, ErrorReply } from './wire.js';

/** Takes a whole body, or each event of a stream. */
export interface Sink {
  add(json: string): void;
  /** How much output it has been given. */
  readonly size: number;
  readonly finishReason?: string;
  /** Of a whole body, in place of the usual limit. */
  readonly maxCharacters?: number;
}

export interface BodyEvents {
  /** Real output has arrived, as opposed to a keep-alive. */
  output(): void;
  done(): void;
  failed(error: Error): void;
}

interface Format {
  /** Returns true when the reply is complete, whether or not the body is. */
  feed(text: string): boolean;
  end(): void;
}

const maxReplyCharacters = 8 * 1024 * 1024;
const maxErrorCharacters = 64 * 1024;
/** How long the body may stay open after the reply, before the connection is given up instead of reused. */
const lingerMs = 1000;

const tooLarge = (limit = maxReplyCharacters): BadReply =>
  new BadReply(`sent a reply of more than ${limit} characters`);

function eventStream(reply: Sink): Format {
  let done = false;
  const parser = createParser({
    maxBufferSize: maxReplyCharacters,
    onError({ type }) {
      if (type === 'max-buffer-size-exceeded') throw tooLarge();
    },
    onEvent({ event, data }) {
      if (done || !data || event === 'ping') return;
      if (event === 'error') throw new ErrorReply(200, data);
      if (data.startsWith('[DONE]')) done = true;
      else reply.add(data);
    },
  });
  return {
    feed(text) {
      parser.feed(text);
      if (reply.size > maxReplyCharacters) throw tooLarge();
      return done;
    },
    end() {
      parser.feed('\n\n');
      if (!done && !reply.finishReason) throw new BadReply('closed its stream before the answer was complete');
    },
  };
}

function wholeBody(limit: number, use: (body: string) => void, overflow: (start: string) => Error): Format {
  let body = '';
  return {
    feed(text) {
      body += text;
      if (body.length > limit) throw overflow(body);
      return false;
    },
    end: () => use(body),
  };
}

function formatOf({ statusCode, headers }: Dispatcher.ResponseData, streamed: boolean, reply: Sink): Format {
  if (statusCode >= 300) {
    const refusal = (body: string): Error => new ErrorReply(statusCode, body, headers);
    const refuse = (body: string): never => {
      throw refusal(body);
    };
    return wholeBody(maxErrorCharacters, refuse, refusal);
  }
  // Servers answer a request for a stream with plain JSON, and the other way round.
  const type = String(headers['content-type']);
  if (type.includes('event-stream') || (streamed && !/json|html/.test(type))) return eventStream(reply);
  const { maxCharacters = maxReplyCharacters } = reply;
  return wholeBody(
    maxCharacters,
    (body) => reply.add(body),
    () => tooLarge(maxCharacters),
  );
}

/** Reads a response into the sink as its bytes arrive, with no promise for a chunk or a token. */
export function readBody(response: Dispatcher.ResponseData, streamed: boolean, reply: Sink, events: BodyEvents): void {
  const { body } = response;
  const format = formatOf(response, streamed, reply);
  const decoder = new StringDecoder();
  let complete = false;
  let linger: NodeJS.Timeout | undefined;

  body.on('error', (error) => events.failed(error));
  // One read takes all that has arrived, which under load is many events.
  body.on('readable', () => {
    try {
      for (let bytes: unknown; (bytes = body.read()) !== null;) {
        if (complete) continue;
        const { size } = reply;
        complete = format.feed(decoder.write(bytes as Buffer));
        if (reply.size > size) events.output();
        if (!complete) continue;
        linger = setTimeout(() => body.destroy(), lingerMs).unref();
        events.done();
      }
    } catch (error) {
      complete = true;
      events.failed(error as Error);
    }
  });
  body.on('end', () => {
    clearTimeout(linger);
    if (complete) return;
    try {
      format.end();
      events.done();
    } catch (error) {
      events.failed(error as Error);
    }
  });
}
