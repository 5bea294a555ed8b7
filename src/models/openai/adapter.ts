import { EventEmitter } from 'node:events';
import type { ModelSettings } from '../../config/model-schema.js';
import type { Logger } from '../../core/logger.js';
import { textOf, type Block } from '../../core/messages.js';
import type { Operation } from '../../core/tracing.js';
import type { Usage } from '../../core/usage.js';
import { UpstreamTimeout, type Answer, type Call, type Generate } from '../call.js';
import type { ContextLimits } from '../context-window.js';
import { estimateUsage, promptTokens } from '../estimates.js';
import { Accumulator } from './accumulator.js';
import { callOpener, recoverCalls } from './calls-in-text.js';
import { resolveDialect, type Dialect } from './dialects.js';
import { toFailure } from './failures.js';
import { readBody } from './read-body.js';
import { RequestBody } from './request-body.js';
import { ThinClient, type Stop } from './thin-fetch.js';
import { Watchdog } from './watchdog.js';
import { BadReply, ErrorReply, textIn, type WireUsage } from './wire.js';

const loggedBodyLength = 2000;
/** No server truncates a prompt of fewer tokens, so shorter ones are not checked for it. */
const smallestWindow = 2048;

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;

/** One attempt at a chat completion, on any server that speaks OpenAI's protocol. */
export class OpenAiAdapter {
  readonly limits: ContextLimits;
  readonly operation: Operation;
  private readonly formatting: Operation;
  private readonly dialect: Dialect;
  private readonly body: RequestBody;
  private readonly client: ThinClient;
  private readonly secrets: string[];

  constructor(
    private readonly name: string,
    private readonly settings: ModelSettings,
    private readonly logger: Logger,
  ) {
    const { model, params, api_key, headers } = settings;
    const url = new URL(settings.base_url);
    this.dialect = resolveDialect(settings);
    const outputLimits = [settings.max_output_tokens, params.max_tokens, params.max_completion_tokens].map(Number);
    this.limits = {
      contextWindow: settings.context_window ?? this.dialect.contextWindow,
      maxOutputTokens: Math.min(...outputLimits.filter((limit) => limit > 0)),
      truncatesSilently: this.dialect.truncatesSilently,
    };
    this.operation = { kind: 'model', model, provider: this.dialect.provider, server: new URL(url.origin) };
    this.formatting = { kind: 'format', model };
    this.body = new RequestBody(name, settings, this.dialect);
    this.client = new ThinClient(settings);
    const words = [...Object.values(headers), ...url.searchParams.values()].flatMap((value) => value.split(' '));
    this.secrets = [api_key, ...words.filter((word) => word.length >= 8)].filter(Boolean);
  }

  readonly generate: Generate = async (call) => {
    call.signal.throwIfAborted();
    // Only a stream shows when the first token came.
    const streamed = Boolean(call.emit ?? this.settings.timeouts.first_token) || this.dialect.always_stream;
    const span = call.span.child(this.formatting);
    const json = this.body.render(call, streamed);
    span.end({});
    const reply = new Accumulator(this.dialect.think_tags, call.emit);
    try {
      const firstTokenMs = await this.exchange(call, json, streamed, reply);
      return this.answer(call, reply, firstTokenMs);
    } catch (error) {
      if (call.signal.aborted && !(error instanceof UpstreamTimeout)) throw error;
      throw this.report(call, error);
    }
  };

  close(): Promise<void> {
    return this.client.close();
  }

  /** Resolves with the time to the first token. Whatever ends the attempt early also ends its I/O. */
  private exchange(call: Call, json: string, streamed: boolean, reply: Accumulator): Promise<number | undefined> {
    return new Promise((resolve, reject) => {
      const stop: Stop = new EventEmitter();
      const release = (): void => {
        watchdog.stop();
        call.signal.removeEventListener('abort', abort);
      };
      const done = (): void => {
        release();
        resolve(watchdog.firstOutputMs);
      };
      const failed = (error: Error): void => {
        release();
        reject(error);
        stop.aborted = true;
        stop.emit('abort');
      };
      const expire = (reason: string): void => failed(new UpstreamTimeout(`Model "${this.name}" ${reason}.`));
      // A hang must count against the breaker even when the run's deadline is what ends it.
      const abort = (): void =>
        watchdog.hungUntilDeadline
          ? expire("was silent until the run's deadline")
          : failed(call.signal.reason as Error);
      const watchdog = new Watchdog(this.settings.timeouts, call, expire);
      const events = { output: () => watchdog.noteOutput(), done, failed };
      call.signal.addEventListener('abort', abort);
      this.client.send(json, stop).then((response) => readBody(response, streamed, reply, events), failed);
    });
  }

  private answer(call: Call, reply: Accumulator, firstTokenMs?: number): Answer {
    const { finish } = reply;
    let blocks = reply.blocks();
    const last = blocks.at(-1);
    if (finish === 'stop' && (!last || last.type === 'thinking')) throw new BadReply('gave an empty answer');
    if (finish === 'stop' && last?.type === 'text' && call.tools.length > 0 && last.text.includes(callOpener)) {
      blocks = [...blocks.slice(0, -1), ...this.handleCallsInText(call, last)];
    }
    const usage = this.usage(call, blocks, reply.usage);
    return { blocks, finish, usage, model: this.name, responseModel: textIn(reply.model) || undefined, firstTokenMs };
  }

  private handleCallsInText(call: Call, block: Block & { text: string }): Block[] {
    if (!this.dialect.tool_calls_in_text) {
      const advice = "Check the server's tool-call parser, or set dialect.tool_calls_in_text";
      this.logger.warn(this.fields(call), `The model wrote a tool call as text, so no tool ran. ${advice}`);
      return [block];
    }
    const blocks = recoverCalls(block.text, call.tools);
    const text = textOf({ blocks });
    call.emit?.({ type: 'text.reset' });
    if (text) call.emit?.({ type: 'text.delta', text });
    return blocks;
  }

  private usage(call: Call, blocks: readonly Block[], reported: WireUsage = {}): Usage {
    const { prompt_tokens: inputTokens, completion_tokens: completed, total_tokens: total } = reported;
    if (!isCount(inputTokens) || !isCount(completed) || inputTokens + completed === 0)
      return estimateUsage(call, blocks);
    const expected = inputTokens < smallestWindow / 2 ? 0 : promptTokens(call);
    if (expected > inputTokens * 3) {
      this.logger.warn(
        { ...this.fields(call), input_tokens: inputTokens, estimated_tokens: expected },
        'The model read far fewer tokens than were sent. Set its context_window to what the server really has',
      );
    }
    // Gemini counts its thinking only in the total.
    return { inputTokens, outputTokens: isCount(total) ? Math.max(completed, total - inputTokens) : completed };
  }

  private report(call: Call, error: unknown): Error {
    const failure = toFailure(this.name, error, this.scrub);
    const reply = error instanceof ErrorReply ? error : undefined;
    const fields = { ...this.fields(call), error: failure.error, upstream_request_id: reply?.headers['x-request-id'] };
    this.logger.warn(fields, failure.message);
    if (reply) this.logger.debug({ ...fields, body: this.scrub(reply.body).slice(0, loggedBodyLength) }, 'Error body');
    return failure;
  }

  private readonly scrub = (text: string): string =>
    this.secrets.reduce((clean, secret) => clean.replaceAll(secret, '[redacted]'), text);

  private fields({ span }: Call): Record<string, unknown> {
    return { trace_id: span.traceId, model: this.name };
  }
}
