import type { Origin, RunEvent } from '../../core/events.js';
import type { Attendance, AttendanceOptions } from '../../runs/attendance.js';
import { envelope } from './envelope.js';
import type { Exchange } from './exchange.js';

const heartbeatMs = 15_000;
/** Keeps an event well below the 256 KB at which some Java readers give up. */
const maxEventText = 16_384;
/** A reader this far behind is cut off. It can re-attach. */
const maxUnreadBytes = 8 * 1024 * 1024;

/** Deltas of one tick become one event. */
interface Text {
  readonly type: string;
  readonly origin: Origin;
  text: string;
}

function frame(type: string, id: number | undefined, json: string): string {
  return `event: ${type}\n${id === undefined ? '' : `id: ${id}\n`}data: ${json}\n\n`;
}

function textFrames({ type, origin: { id, agent, stage }, text }: Text): string {
  let frames = '';
  for (let start = 0, end; start < text.length; start = end) {
    end = start + maxEventText;
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    frames += frame(
      type,
      end < text.length ? undefined : id,
      JSON.stringify({ text: text.slice(start, end), agent, stage }),
    );
  }
  return frames;
}

function eventFrame(event: RunEvent, { id, agent, stage }: Origin): string {
  const fields = event.type === 'run.started' ? { run_id: event.runId, session_id: event.sessionId } : event;
  return frame(event.type, id, JSON.stringify({ ...fields, type: undefined, agent, stage }));
}

/** A run as server-sent events. It opens at the first event, so that a refusal before that keeps its status. */
export class EventStream {
  readonly attendance: Attendance;
  private frames = '';
  private delta?: Text;
  /** All events of one tick leave in one write. */
  private flushing?: NodeJS.Immediate;
  private heartbeat?: NodeJS.Timeout;

  constructor(
    private readonly exchange: Exchange,
    options: Pick<AttendanceOptions, 'waitMs' | 'lastEventId'>,
  ) {
    exchange.stream = this;
    this.attendance = exchange.attend({ ...options, listener: (event, origin) => this.send(event, origin) });
  }

  /** Sends the one closing event: the run, or an error. */
  finish(outcome: unknown): void {
    const { outgoing, trace } = this.exchange;
    this.open();
    clearImmediate(this.flushing);
    clearInterval(this.heartbeat);
    const last = frame('run.finished', this.attendance.shown || undefined, envelope(trace.traceId, outcome));
    outgoing.end(this.take() + last);
  }

  private send(event: RunEvent, origin: Origin): void {
    if ('text' in event && origin === this.delta?.origin && event.type === this.delta.type) {
      this.delta.text += event.text;
      return;
    }
    this.open();
    this.frames = this.take();
    if ('text' in event) this.delta = { type: event.type, origin, text: event.text };
    else this.frames += eventFrame(event, origin);
    this.flushing ??= setImmediate(this.flush);
  }

  private take(): string {
    const frames = this.delta ? this.frames + textFrames(this.delta) : this.frames;
    this.frames = '';
    this.delta = undefined;
    return frames;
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
    this.heartbeat = setInterval(() => outgoing.write(': waiting\n\n'), heartbeatMs);
  }
}
