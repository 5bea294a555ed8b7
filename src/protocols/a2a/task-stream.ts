import { taskStateToJSON } from '@a2a-js/sdk';
import { EventWriter, piecesOf } from '../../api/http/event-writer.js';
import type { Exchange } from '../../api/http/exchange.js';
import { GatewayError } from '../../core/errors.js';
import type { Origin, RunEvent } from '../../core/events.js';
import type { Attendance } from '../../runs/asking/attendance.js';
import type { RunView } from '../../runs/views/run.js';
import { a2aErrorBody, resultReply } from './json-rpc.js';
import { answerOf, artifact, type Ids, metadataOf, type Part, states, statusOf, taskOf } from './views.js';

const working = { state: taskStateToJSON(states.running) };

/** A run as A2A's events: the task, its answer in chunks, and its last status. */
export class TaskStream {
  readonly attendance: Attendance;
  private readonly writer: EventWriter;
  private ids?: Ids;
  private frames = '';
  /** The text that the reader holds as the answer, and what is yet to be sent. */
  private sent = '';
  private unsent = '';

  constructor(private readonly exchange: Exchange) {
    this.writer = new EventWriter(exchange, () => this.take());
    this.attendance = exchange.attend({ listener: (event, origin) => this.hear(event, origin) });
    exchange.stream = { finish: (error) => this.fail(error) };
  }

  /** The first event. Without this call, it is sent when the run starts. */
  begin(run: RunView): void {
    this.ids = run;
    this.add({ task: taskOf(run) });
  }

  /** Reports the run's status. Without one, that it is working. */
  update(run?: RunView): void {
    const news = run ? { status: statusOf(run), metadata: metadataOf(run) } : { status: working };
    this.add({ statusUpdate: { taskId: this.ids?.run_id, contextId: this.ids?.session_id, ...news } });
  }

  end(run: RunView): void {
    if (!this.ids) this.begin(run);
    const answer = answerOf(run);
    if (answer) {
      const text = run.content ?? '';
      // A workflow's answer, or one that was repaired, is not what was streamed.
      if (!text.startsWith(this.sent)) this.sent = '';
      this.unsent = text.slice(this.sent.length);
      this.chunk(answer.slice(1));
    }
    this.update(run);
    this.writer.end('');
  }

  private fail(error: unknown): void {
    this.writer.end(`data: ${a2aErrorBody(GatewayError.from(error), this.exchange)}\n\n`);
  }

  private hear(event: RunEvent, { stage }: Origin): void {
    if (event.type === 'run.started' && !this.ids) {
      this.ids = { run_id: event.runId, session_id: event.sessionId };
      this.add({ task: { id: event.runId, contextId: event.sessionId, status: working } });
    } else if (stage !== undefined) return;
    else if (event.type === 'text.delta') {
      if (!this.unsent) this.writer.schedule();
      this.unsent += event.text;
    } else if (event.type !== 'thinking.delta') {
      // What came before a reset or a tool is not the answer, so the next chunk replaces it.
      this.sent = this.unsent = '';
    }
  }

  /** With `closing`, the last chunk, which also has those parts. */
  private chunk(closing?: Part[]): void {
    const pieces = piecesOf(this.unsent);
    if (closing && pieces.length === 0) pieces.push('');
    for (const [index, text] of pieces.entries()) {
      const rest = index === pieces.length - 1 ? closing : undefined;
      const artifactUpdate = {
        taskId: this.ids?.run_id,
        contextId: this.ids?.session_id,
        artifact: artifact(rest ? [{ text }, ...rest] : [{ text }]),
        append: this.sent !== '',
        lastChunk: rest !== undefined,
      };
      this.frames += this.frame({ artifactUpdate });
      this.sent += text;
    }
    this.unsent = '';
  }

  private add(event: object): void {
    this.chunk();
    this.frames += this.frame(event);
    this.writer.schedule();
  }

  private frame(event: object): string {
    return `data: ${resultReply(this.exchange, event)}\n\n`;
  }

  private take(): string {
    this.chunk();
    const { frames } = this;
    this.frames = '';
    return frames;
  }
}
