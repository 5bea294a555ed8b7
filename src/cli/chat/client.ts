import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';
import { type Dispatcher, FormData, request } from 'undici';
import { isObject, parseJson } from '../../core/json.js';
import type { RunView } from '../../runs/views/run.js';
import { CommandError, exitCodes } from '../command.js';
import type { Target } from './target.js';

export interface Envelope<Data = RunView> {
  readonly error?: string;
  readonly message: string;
  readonly trace_id: string;
  readonly data: Data | null;
}

export interface StreamEvent {
  readonly type?: string;
  readonly id?: string;
  readonly data: Readonly<Record<string, string | undefined>>;
}

type Listener = (event: StreamEvent) => void;

const reconnectMs = 30_000;
const pauseMs = 500;
/** The gateway's heartbeat comes every 15 s. */
const silenceMs = 60_000;
const passingErrors = ['shutting_down', 'store_unavailable'];

/** The native API, for one run at a time. */
export class GatewayClient {
  /** The run under way, and its last stored step that was heard. */
  private position: { runId?: string; eventId?: string } = {};

  constructor(
    private readonly target: Target,
    private readonly userId?: string,
  ) {}

  agents(): Promise<Envelope<{ items: { name: string }[] }>> {
    return this.call('/agents');
  }

  /** The key makes it safe to send the message again when the connection breaks before the run is known. */
  ask(message: object, listener: Listener): Promise<Envelope> {
    const headers = { 'idempotency-key': randomUUID() };
    this.position = {};
    return this.stream(listener, () => this.send('/agent/stream', { ...message, user_id: this.userId }, headers));
  }

  decide(approvalId: string, decision: object): Promise<Envelope> {
    return this.call(`/approvals/${encodeURIComponent(approvalId)}`, { ...decision, wait_seconds: 0 });
  }

  /** Hears what the run has done since it was last heard, up to its end or its next pause. */
  follow(runId: string, listener: Listener): Promise<Envelope> {
    if (this.position.runId !== runId) this.position = { runId };
    return this.stream(listener, () => this.attach(runId));
  }

  async cancel(): Promise<void> {
    const { runId } = this.position;
    if (runId) await this.call(`/runs/${encodeURIComponent(runId)}/cancel`, {});
  }

  private attach(runId: string): Promise<Dispatcher.ResponseData> {
    const headers = { 'last-event-id': this.position.eventId };
    return this.send(`/runs/${encodeURIComponent(runId)}/events`, undefined, headers);
  }

  private async stream(listener: Listener, open: () => Promise<Dispatcher.ResponseData>): Promise<Envelope> {
    let giveUpAt: number | undefined;
    for (;;) {
      if (giveUpAt) await sleep(pauseMs);
      const { runId, eventId } = this.position;
      const opening = giveUpAt && runId ? this.attach(runId) : open();
      const outcome = await opening.then((response) => this.read(response, listener)).catch(this.unreachable);
      if (!(outcome instanceof Error) && !passingErrors.includes(outcome.error ?? '')) return outcome;
      if (!giveUpAt || this.position.eventId !== eventId) giveUpAt = Date.now() + reconnectMs;
      if (Date.now() < giveUpAt) continue;
      if (outcome instanceof Error) throw outcome;
      return outcome;
    }
  }

  private async read(response: Dispatcher.ResponseData, listener: Listener): Promise<Envelope> {
    if (!String(response.headers['content-type']).startsWith('text/event-stream')) return this.envelopeOf(response);
    let closing: Envelope | undefined;
    const parser = createParser({
      onEvent: ({ event: type, id, data: json }) => {
        const data = parseJson(json) as StreamEvent['data'];
        if (type === 'run.started') this.position = { runId: data.run_id };
        this.position.eventId = id ?? this.position.eventId;
        if (type === 'run.finished') closing = data as unknown as Envelope;
        else listener({ type, id, data });
      },
    });
    const decoder = new TextDecoder();
    for await (const bytes of response.body) parser.feed(decoder.decode(bytes as Buffer, { stream: true }));
    if (!closing) throw new Error('the stream ended early');
    return closing;
  }

  async call<Data>(path: string, body?: object, headers?: object): Promise<Envelope<Data>> {
    try {
      return await this.envelopeOf<Data>(await this.send(path, body, headers));
    } catch (error) {
      throw this.unreachable(error);
    }
  }

  private send(path: string, body?: object, headers?: object): Promise<Dispatcher.ResponseData> {
    const { url, key } = this.target;
    const json = body instanceof FormData ? undefined : body && JSON.stringify(body);
    return request(url + path, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: key && `Bearer ${key}`, 'content-type': json && 'application/json', ...headers },
      body: body instanceof FormData ? body : json,
      headersTimeout: silenceMs,
      bodyTimeout: silenceMs,
    });
  }

  private async envelopeOf<Data>({ statusCode, headers, body }: Dispatcher.ResponseData): Promise<Envelope<Data>> {
    const text = await body.text();
    const reply = String(headers['content-type']).includes('json') && parseJson(text);
    if (isObject(reply) && 'trace_id' in reply) return reply as unknown as Envelope<Data>;
    throw new Error(`something else answered, with HTTP ${statusCode}`);
  }

  private readonly unreachable = (error: unknown): CommandError => {
    const { code, message } = error as NodeJS.ErrnoException;
    const advice = 'Start one in another terminal with "agent-gateway serve", or give its address with --url.';
    const text = `No gateway answers at ${this.target.url} (${code ?? message}).\n${advice}`;
    return new CommandError(text, exitCodes.unreachable);
  };
}
