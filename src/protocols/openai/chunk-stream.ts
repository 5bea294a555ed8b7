import { EventWriter, piecesOf } from '../../api/http/event-writer.js';
import type { Exchange } from '../../api/http/exchange.js';
import { GatewayError } from '../../core/errors.js';
import type { Origin, RunEvent } from '../../core/events.js';
import type { Attendance } from '../../runs/asking/attendance.js';
import { type Answer, extensionOf, headOf, usageOf } from './completion.js';
import { errorJson } from './errors.js';
import type { ChatRequest } from './request.js';
import { SentText } from './sent-text.js';

function textWithdrawn(): GatewayError {
  const message = 'The model broke off and began again, so the text so far is void. Send the same request again.';
  return new GatewayError('upstream_unavailable', message);
}

/** A run as `chat.completion.chunk` events. It opens at the first text, so that an earlier failure has its status. */
export class ChunkStream {
  readonly attendance: Attendance;
  private readonly writer: EventWriter;
  private readonly text = new SentText();
  /** What every chunk starts with. */
  private head = '';
  private begun = false;
  private reasoning = '';
  private content = '';

  /** Without `live`, no text is sent before the answer is whole. */
  constructor(
    exchange: Exchange,
    private readonly request: ChatRequest,
    private readonly live: boolean,
  ) {
    exchange.stream = this;
    this.writer = new EventWriter(exchange, () => this.take());
    this.attendance = exchange.attend({ listener: (event, origin) => this.hear(event, origin) });
    this.attendance.onAdmitted = (runId) => {
      this.head = `data: ${JSON.stringify(headOf(runId, request.model, 'chat.completion.chunk')).slice(0, -1)},`;
      this.writer.keepAlive();
    };
  }

  end({ content, finish, run }: Answer): void {
    // A question comes from a tool call, and not as the text of a reply.
    const closed = run.status === 'waiting' ? this.text.close() : '';
    const rest = finish === 'content_filter' ? '' : this.text.complete(content);
    if (closed === undefined || rest === undefined) throw textWithdrawn();
    this.content += rest;
    const text = this.take();
    const last = this.chunk({ choices: [this.choice({}, finish)], agent_gateway: extensionOf(run) });
    const usage = this.request.includeUsage ? this.chunk({ choices: [], usage: usageOf(run) }) : '';
    this.writer.end(`${text}${last}${usage}data: [DONE]\n\n`);
  }

  /** Some clients pass over an error's chunk and would keep half an answer. The last line is one they cannot parse. */
  finish(error: unknown): void {
    this.writer.end(`event: error\ndata: ${errorJson(GatewayError.from(error))}\n\ndata: [ERROR]\n\n`);
  }

  private hear(event: RunEvent, { id, stage }: Origin): void {
    if (stage !== undefined) return;
    if (event.type === 'thinking.delta') {
      this.reasoning += event.text;
      this.writer.schedule();
    } else if (event.type === 'text.delta') {
      // A stored reply may be one that an earlier request has shown. If it is the answer, it comes at the end.
      if (this.live && id === undefined) this.send(this.text.add(event.text));
    } else if (event.type === 'text.reset') this.text.reset();
    else this.send(this.text.close());
  }

  private send(text: string | undefined): void {
    // The run goes on as one whose caller has left, so the same request gets its answer and repeats nothing.
    if (text === undefined) return this.attendance.dismiss(textWithdrawn());
    if (!text) return;
    this.content += text;
    this.writer.schedule();
  }

  private take(): string {
    let frames = '';
    for (const piece of piecesOf(this.reasoning))
      frames += this.chunk({ choices: [this.choice({ reasoning_content: piece })] });
    for (const piece of piecesOf(this.content)) frames += this.chunk({ choices: [this.choice({ content: piece })] });
    this.reasoning = this.content = '';
    return frames;
  }

  private choice(delta: object, finish: Answer['finish'] | null = null): object {
    const { begun } = this;
    this.begun = true;
    return { index: 0, delta: begun ? delta : { role: 'assistant', ...delta }, finish_reason: finish };
  }

  private chunk(fields: object): string {
    return `${this.head}${JSON.stringify(fields).slice(1)}\n\n`;
  }
}
