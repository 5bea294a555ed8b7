import type { RunEvent } from '../../core/events.js';
import type { Attendance, AttendanceOptions } from '../../runs/attendance.js';
import { envelope } from './envelope.js';
import type { Exchange } from './exchange.js';

const heartbeatMs = 15_000;
/** Keeps an event well below the 256 KB at which some Java readers give up. */
const maxEventText = 16_384;
/** A reader this far behind is cut off. It can re-attach. */
const maxUnreadBytes = 8 * 1024 * 1024;

type TextEvent = RunEvent & { readonly text: string };

function frame(type: string, id: number | undefined, json: string): string {
  return `event: ${type}\n${id === undefined ? '' : `id: ${id}\n`}data: ${json}\n\n`;
}

function textFrames({ type, id }: TextEvent, text: string): string {
  let frames = '';
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = start + maxEventText;
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    frames += frame(type, end < text.length ? undefined : id, JSON.stringify({ text: text.slice(start, end) }));
  }
  return frames;
}

function dataOf(event: RunEvent): object {
  if (event.type === 'run.started') return { run_id: event.runId, session_id: event.sessionId, agent: event.agent };
  if (event.type === 'tool.started') return { step: event.step, name: event.name };
  return event.type === 'tool.finished' ? { step: event.step, name: event.name, status: event.status } : {};
}

/** A run as server-sent events. It opens at the first event, so that a refusal before that keeps its status. */
export class EventStream {
  readonly attendance: Attendance;
  private frames = '';
  /** Deltas of one tick become one event, and all its events one write. */
  private delta?: TextEvent;
  private text = '';
  private flushing?: NodeJS.Immediate;
  private heartbeat?: NodeJS.Timeout;

  constructor(
    private readonly exchange: Exchange,
    options: Pick<AttendanceOptions, 'waitMs' | 'lastEventId'>,
  ) {
    exchange.stream = this;
    this.attendance = exchange.attend({ ...options, listener: (event) => this.send(event) });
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

  private send(event: RunEvent): void {
    if ('text' in event && event.type === this.delta?.type && this.delta.id === undefined && event.id === undefined) {
      this.text += event.text;
      return;
    }
    this.open();
    this.frames = this.take();
    if ('text' in event) [this.delta, this.text] = [event, event.text];
    else this.frames += frame(event.type, event.id, JSON.stringify(dataOf(event)));
    this.flushing ??= setImmediate(this.flush);
  }

  private take(): string {
    const frames = this.delta ? this.frames + textFrames(this.delta, this.text) : this.frames;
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
