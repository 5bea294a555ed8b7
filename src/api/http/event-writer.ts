import type { Exchange } from './exchange.js';

const heartbeatMs = 15_000;
/** Keeps an event well below the 256 KB at which some Java readers give up. */
const maxEventText = 16_384;
/** A reader this far behind is cut off. */
const maxUnreadBytes = 8 * 1024 * 1024;

/** Cuts a text, between characters, into pieces that each fit one event. */
export function piecesOf(text: string): string[] {
  const pieces = [];
  for (let start = 0, end; start < text.length; start = end) {
    end = start + maxEventText;
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    pieces.push(text.slice(start, end));
  }
  return pieces;
}

/**
 * The sending end of any protocol's server-sent events. Until it opens, an error can still have its HTTP status.
 * `take` hands over the frames that have gathered since it was last called.
 */
export class EventWriter {
  private flushing?: NodeJS.Immediate;
  private heartbeat?: NodeJS.Timeout;

  constructor(
    private readonly exchange: Exchange,
    private readonly take: () => string,
  ) {}

  /** There is something to take. All events of one tick leave in one write. */
  schedule(): void {
    // A run goes on past its caller's `wait_seconds`, and a write after the end is an error that nobody catches.
    if (this.exchange.outgoing.writableEnded) return;
    this.open();
    this.keepAlive();
    this.flushing ??= setImmediate(this.flush);
  }

  /** From now on, silence is broken by comments, the first of which opens the stream. */
  keepAlive(): void {
    if (this.heartbeat) return;
    const { outgoing } = this.exchange;
    this.heartbeat = setInterval(() => {
      if (outgoing.writableEnded || outgoing.destroyed) return clearInterval(this.heartbeat);
      this.open();
      outgoing.write(': waiting\n\n');
    }, heartbeatMs).unref();
  }

  end(lastFrames: string): void {
    this.open();
    clearImmediate(this.flushing);
    clearInterval(this.heartbeat);
    this.exchange.outgoing.end(this.take() + lastFrames);
  }

  private readonly flush = (): void => {
    const { outgoing } = this.exchange;
    this.flushing = undefined;
    if (outgoing.writableLength > maxUnreadBytes) outgoing.destroy();
    else outgoing.write(this.take());
  };

  private open(): void {
    const { reply, outgoing, trace } = this.exchange;
    if (outgoing.headersSent) return;
    reply.hijack?.();
    outgoing.writeHead(200, {
      ...reply.getHeaders(),
      'content-type': 'text/event-stream; charset=utf-8',
      'cache-control': 'no-cache, no-transform',
      'x-accel-buffering': 'no',
      'x-trace-id': trace.traceId,
    });
  }
}
