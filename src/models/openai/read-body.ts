import type { IncomingHttpHeaders } from 'node:http';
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

function formatOf(statusCode: number, headers: IncomingHttpHeaders, streamed: boolean, reply: Sink): Format {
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

/** Reads a response into the sink as its bytes arrive, with no stream, and no promise for a chunk or a token. */
export class BodyReader implements Dispatcher.DispatchHandler {
  private readonly decoder = new StringDecoder();
  private controller?: Dispatcher.DispatchController;
  private format?: Format;
  private arrived: Buffer[] = [];
  private complete = false;
  private stopped?: Error;
  private linger?: NodeJS.Timeout;

  constructor(
    private readonly streamed: boolean,
    private readonly reply: Sink,
    private readonly events: BodyEvents,
  ) {}

  /** Ends the request, also one that still waits for its socket. */
  stop(reason: Error): void {
    this.complete = true;
    this.stopped = reason;
    this.controller?.abort(reason);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.controller = controller;
    if (this.stopped) controller.abort(this.stopped);
  }

  onResponseStart(controller: Dispatcher.DispatchController, status: number, headers: IncomingHttpHeaders): void {
    // They would hold on to the socket's first read for as long as the stream lasts.
    controller.rawHeaders = null;
    this.format = formatOf(status, headers, this.streamed, this.reply);
  }

  /** One read of the socket holds many events under load. They are decoded together. */
  onResponseData(_controller: unknown, bytes: Buffer): void {
    if (!this.complete && this.arrived.push(bytes) === 1) process.nextTick(this.read);
  }

  onResponseEnd(): void {
    this.read(true);
    clearTimeout(this.linger);
  }

  onResponseError(_controller: unknown, error: Error): void {
    this.read();
    clearTimeout(this.linger);
    if (!this.complete) this.events.failed(error);
  }

  private readonly read = (isLast = false): void => {
    const { arrived, format, reply, events } = this;
    if (this.complete || !format) return;
    this.arrived = [];
    try {
      const { size } = reply;
      const ended = format.feed(this.decoder.write((arrived.length === 1 && arrived[0]) || Buffer.concat(arrived)));
      if (reply.size > size) events.output();
      if (!ended && !isLast) return;
      this.complete = true;
      if (!ended) format.end();
      if (!isLast) this.linger = setTimeout(() => this.stop(new Error('The body stayed open.')), lingerMs).unref();
      events.done();
    } catch (error) {
      events.failed(error as Error);
    }
  };
}
