import type { Logger } from '../../core/logger.js';
import type { Accepts } from '../../core/media.js';
import { textOf, type Block } from '../../core/messages.js';
import type { Operation } from '../../core/tracing.js';
import type { Usage } from '../../core/usage.js';
import type { Answer, Call, Generate } from '../call.js';
import type { ContextLimits } from '../context-window.js';
import { estimateUsage, promptTokens } from '../estimates.js';
import { Accumulator } from './accumulator.js';
import { callOpener, recoverCalls } from './calls-in-text.js';
import type { Connection } from './connection.js';
import { resolveDialect, type Dialect } from './dialects.js';
import { acceptsOf } from './media-parts.js';
import { RequestBody } from './request-body.js';
import { BadReply, isCount, textIn, type WireUsage } from './wire.js';

/** No server truncates a prompt of fewer tokens, so shorter ones are not checked for it. */
const smallestWindow = 2048;

/** One attempt at a chat completion, on any server that speaks OpenAI's protocol. */
export class OpenAiAdapter {
  readonly limits: ContextLimits;
  readonly accepts: Accepts;
  readonly operation: Operation & { readonly kind: 'model' };
  private readonly formatting: Operation;
  private readonly dialect: Dialect;
  private readonly body: RequestBody;

  constructor(
    private readonly connection: Connection,
    private readonly logger: Logger,
  ) {
    const { name, settings } = connection;
    const { model, params } = settings;
    const server = new URL(new URL(settings.base_url).origin);
    this.dialect = resolveDialect(settings);
    this.accepts = acceptsOf(settings.accepts, this.dialect);
    const outputLimits = [settings.max_output_tokens, params.max_tokens, params.max_completion_tokens].map(Number);
    this.limits = {
      contextWindow: settings.context_window ?? this.dialect.contextWindow,
      maxOutputTokens: Math.min(...outputLimits.filter((limit) => limit > 0)),
      truncatesSilently: this.dialect.truncatesSilently,
    };
    this.operation = { kind: 'model', model, provider: this.dialect.provider, server };
    this.formatting = { kind: 'format', model };
    this.body = new RequestBody(name, settings, this.dialect);
  }

  readonly generate: Generate = async (call) => {
    call.signal.throwIfAborted();
    // Only a stream shows when the first token came.
    const streamed = Boolean(call.emit ?? this.connection.settings.timeouts.first_token) || this.dialect.always_stream;
    const span = call.span.child(this.formatting);
    const json = this.body.render(call, streamed);
    span.end({});
    const reply = new Accumulator(this.dialect.think_tags, call.emit);
    try {
      const firstTokenMs = await this.connection.exchange(call, { json, streamed }, reply);
      return this.answer(call, reply, firstTokenMs);
    } catch (error) {
      throw this.connection.failure(call, error);
    }
  };

  private answer(call: Call, reply: Accumulator, firstTokenMs?: number): Answer {
    const { finish } = reply;
    let blocks = reply.blocks();
    const last = blocks.at(-1);
    if (finish === 'stop' && (!last || last.type === 'thinking')) throw new BadReply('gave an empty answer');
    if (finish === 'stop' && last?.type === 'text' && call.tools.length > 0 && last.text.includes(callOpener)) {
      blocks = [...blocks.slice(0, -1), ...this.handleCallsInText(call, last)];
    }
    const usage = this.usage(call, blocks, reply.usage);
    return {
      blocks,
      finish,
      usage,
      model: this.connection.name,
      responseModel: textIn(reply.model) || undefined,
      firstTokenMs,
    };
  }

  private handleCallsInText(call: Call, block: Block & { text: string }): Block[] {
    if (!this.dialect.tool_calls_in_text) {
      const advice = "Check the server's tool-call parser, or set dialect.tool_calls_in_text";
      this.logger.warn(
        this.connection.logFields(call),
        `The model wrote a tool call as text, so no tool ran. ${advice}`,
      );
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
        { ...this.connection.logFields(call), input_tokens: inputTokens, estimated_tokens: expected },
        'The model read far fewer tokens than were sent. Set its context_window to what the server really has',
      );
    }
    // Gemini counts its thinking only in the total.
    return { inputTokens, outputTokens: isCount(total) ? Math.max(completed, total - inputTokens) : completed };
  }
}
