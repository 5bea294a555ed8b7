import { parseJson } from '../../core/json.js';
import type { Block } from '../../core/messages.js';
import type { ModelReply, ModelRequest } from '../../core/model.js';
import type { Dialect } from './dialects.js';
import { ThinkTags, type Sink } from './think-tags.js';
import { ToolCalls } from './tool-calls.js';
import { BadReply, ErrorReply, textIn } from './wire.js';
import type { WireMessage, WirePart, WireReply, WireToolCall, WireUsage } from './wire.js';

const finishes = new Map<string, ModelReply['finish']>([
  ['length', 'length'],
  ['max_tokens', 'length'],
  ['model_length', 'length'],
  ['model_context_window_exceeded', 'length'],
  ['content_filter', 'filter'],
  ['sensitive', 'filter'],
]);

const failedFinishes = new Set(['error', 'abort', 'network_error', 'insufficient_system_resource']);

function parse(json: string): WireReply | null {
  try {
    return JSON.parse(json) as WireReply | null;
  } catch {
    // The parser's own message quotes the text, so it is not kept as the cause.
    throw new BadReply('sent something other than a chat completion (check its base_url)');
  }
}

/** Collects one attempt's reply, from the chunks of a stream or from one whole body. */
export class Accumulator implements Sink {
  /** Characters received. It grows only with real output, never with a keep-alive. */
  size = 0;
  finishReason = '';
  model?: string;
  usage?: WireUsage;
  private text = '';
  private thinking = '';
  private readonly calls = new ToolCalls();
  private readonly tags: ThinkTags;

  constructor(
    thinkTags: Dialect['think_tags'],
    private readonly emit: ModelRequest['emit'],
  ) {
    this.tags = new ThinkTags(thinkTags, this);
  }

  get finish(): ModelReply['finish'] {
    return finishes.get(this.finishReason) ?? 'stop';
  }

  add(json: string): void {
    const reply = parse(json);
    if (!reply) return;
    if (reply.error || reply.object === 'error') throw new ErrorReply(200, json);
    if (reply.model) this.model = reply.model;
    const choice = reply.choices?.[0];
    this.usage = reply.usage ?? choice?.usage ?? this.usage;
    if (!choice || choice.index) return;
    const message = choice.delta ?? choice.message;
    if (message) this.addMessage(message);
    if (message?.tool_calls) this.addCalls(message.tool_calls, !choice.delta, json);
    if (!choice.finish_reason || choice.finish_reason === 'null') return;
    this.finishReason = choice.finish_reason;
    if (failedFinishes.has(this.finishReason)) throw new BadReply(`broke off its answer (${this.finishReason})`);
  }

  addText(text: string): void {
    if (!text) return;
    this.text += text;
    this.emit?.({ type: 'text.delta', text });
  }

  addThinking(text: string): void {
    if (!text) return;
    this.thinking += text;
    this.emit?.({ type: 'thinking.delta', text });
  }

  /** Call it once, when the reply is over. */
  blocks(): Block[] {
    this.tags.flush();
    if (this.tags.neverClosed && this.finish === 'stop') {
      const answer = this.thinking;
      this.thinking = '';
      this.emit?.({ type: 'text.reset' });
      this.addText(answer);
    }
    const blocks: Block[] = [];
    if (/\S/.test(this.thinking)) blocks.push({ type: 'thinking', text: this.thinking.toWellFormed() });
    if (/\S/.test(this.text)) blocks.push({ type: 'text', text: this.text.toWellFormed() });
    return blocks.concat(this.calls.blocks(this.finish !== 'stop'));
  }

  private addMessage({ content, refusal, reasoning_content, reasoning }: WireMessage): void {
    if (reasoning_content || reasoning) this.addReasoning(textIn(reasoning_content) || textIn(reasoning));
    if (typeof content === 'string') this.addContent(content);
    else for (const part of content ?? []) this.addPart(part);
    if (refusal) this.addContent(refusal);
  }

  private addPart({ text, thinking = '' }: WirePart): void {
    this.addReasoning(typeof thinking === 'string' ? thinking : thinking.map((part) => textIn(part.text)).join(''));
    this.addContent(textIn(text));
  }

  private addContent(text: string): void {
    this.size += text.length;
    this.tags.add(text);
  }

  private addReasoning(text: string): void {
    this.size += text.length;
    this.addThinking(text);
  }

  private addCalls(fragments: readonly WireToolCall[], whole: boolean, json: string): void {
    // Arguments that came as an object instead of text were rounded by the first parse.
    if (fragments.some((fragment) => typeof (fragment.function?.arguments ?? '') !== 'string')) {
      const choice = (parseJson(json) as WireReply).choices?.[0];
      fragments = (choice?.delta ?? choice?.message)?.tool_calls ?? [];
    }
    for (const fragment of fragments) this.size += this.calls.add(fragment, whole);
  }
}
