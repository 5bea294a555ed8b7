import type { Origin, RunEvent } from '../../core/events.js';
import type { Attendance, AttendanceOptions } from '../../runs/asking/attendance.js';
import { envelope } from './envelope.js';
import { EventWriter, piecesOf } from './event-writer.js';
import type { Exchange } from './exchange.js';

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
  const pieceFrame = (piece: string, index: number, { length }: string[]): string =>
    frame(type, index < length - 1 ? undefined : id, JSON.stringify({ text: piece, agent, stage }));
  return piecesOf(text).map(pieceFrame).join('');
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
  private readonly writer: EventWriter;

  constructor(
    private readonly exchange: Exchange,
    options: Pick<AttendanceOptions, 'waitMs' | 'lastEventId'>,
  ) {
    exchange.stream = this;
    this.writer = new EventWriter(exchange, () => this.take());
    this.attendance = exchange.attend({ ...options, listener: (event, origin) => this.send(event, origin) });
  }

  /** Sends the one closing event: the run, or an error. */
  finish(outcome: unknown): void {
    const { traceId } = this.exchange.trace;
    this.writer.end(frame('run.finished', this.attendance.shown || undefined, envelope(traceId, outcome)));
  }

  private send(event: RunEvent, origin: Origin): void {
    if ('text' in event && origin === this.delta?.origin && event.type === this.delta.type) {
      this.delta.text += event.text;
      return;
    }
    this.frames = this.take();
    if ('text' in event) this.delta = { type: event.type, origin, text: event.text };
    else this.frames += eventFrame(event, origin);
    this.writer.schedule();
  }

  private take(): string {
    const frames = this.delta ? this.frames + textFrames(this.delta) : this.frames;
    this.frames = '';
    this.delta = undefined;
    return frames;
  }
}
