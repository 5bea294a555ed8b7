import { StringDecoder } from 'node:string_decoder';
import { createParser } from 'eventsource-parser';
import type { Dispatcher } from 'undici';
import type { Accumulator } from './accumulator.js';
import { BadReply, ErrorReply } from './wire.js';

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

const tooLarge = (): BadReply => new BadReply(`sent a reply of more than ${maxReplyCharacters} characters`);

function eventStream(reply: Accumulator): Format {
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

function formatOf({ statusCode, headers }: Dispatcher.ResponseData, streamed: boolean, reply: Accumulator): Format {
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
  return wholeBody(maxReplyCharacters, (body) => reply.add(body), tooLarge);
}

/** Reads a response into the accumulator as its bytes arrive, with no promise for a chunk or a token. */
export function readBody(
  response: Dispatcher.ResponseData,
  streamed: boolean,
  reply: Accumulator,
  events: BodyEvents,
): void {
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
