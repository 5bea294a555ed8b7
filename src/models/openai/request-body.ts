import type { ModelSettings } from '../../config/model-schema.js';
import { callsOf, resultOf, textOf, type Message, type ToolCallBlock } from '../../core/messages.js';
import type { ModelRequest, Sampling } from '../../core/model.js';
import type { ToolSpec } from '../../core/tool.js';
import { byIdentity } from '../../core/by-identity.js';
import { bySettledTurns } from '../settled-turns.js';
import type { Dialect } from './dialects.js';
import { isMedia, renderParts, withMedia, withToolMediaApart } from './media-parts.js';
import type { Payload } from './thin-fetch.js';
import { contentOf, tidyTurns } from './turns.js';
import { toJson } from './wire.js';

interface Rendered {
  readonly json: string;
  /** The ids of an assistant's calls, or the id that a tool message answers. */
  readonly ids: readonly string[];
}

/** The earlier turns of a history, ready to be sent. */
interface Settled {
  /** Each message is followed by a comma. */
  readonly bytes: Buffer;
  readonly ids: Set<string>;
}

/** The ids on the wire so far. Only those in `added` are this request's own. */
interface Claims {
  readonly settled?: ReadonlySet<string>;
  readonly added: Set<string>;
}

const portableId = /^[\w-]{1,40}$/;
const shortId = /^[a-zA-Z\d]{9}$/;

/** The members of an object, each with a leading comma. */
function members(fields: Record<string, unknown>): string {
  const json = toJson(fields);
  return json === '{}' ? '' : `,${json.slice(1, -1)}`;
}

/** Writes into the spare room behind `bytes`, which no request in flight reads, so a history is seldom copied. */
function appended(bytes: Buffer = Buffer.alloc(0), text: string): Buffer {
  const length = bytes.length + Buffer.byteLength(text);
  let whole = Buffer.from(bytes.buffer);
  if (length > whole.length) bytes.copy((whole = Buffer.alloc(Math.ceil(length * 1.5))));
  whole.write(text, bytes.length);
  return whole.subarray(0, length);
}

/** Writes one upstream's request bodies. Each message and tool list is turned into JSON once, and earlier turns into bytes. */
export class RequestBody {
  private readonly head: string;
  private readonly headWith: (sampling?: Sampling) => string;
  private readonly streamMembers: string;
  private readonly maxTokensField: string;
  private readonly renderedTools: (tools: readonly ToolSpec[]) => string;
  private readonly rendered = byIdentity((message: Message): Rendered => {
    const result = resultOf(message);
    const ids = result ? [result.callId] : callsOf(message).map(({ id }) => id);
    return { ids, json: this.renderMessage(message, ids) };
  });
  private readonly split = bySettledTurns((earlier: Settled | undefined, more): Settled => {
    const ids = earlier?.ids ?? new Set();
    return { ids, bytes: appended(earlier?.bytes, `${this.renderHistory(more, { added: ids })},`) };
  });

  constructor(
    private readonly name: string,
    { model, params }: ModelSettings,
    private readonly dialect: Dialect,
  ) {
    const { tool_choice, parallel_tool_calls, ...always } = params;
    // A limit in `params` comes back through the request, where the agent's own limit may have lowered it.
    const field = ['max_completion_tokens', 'max_tokens'].find((key) => Number(params[key]) > 0);
    this.maxTokensField = field ?? dialect.max_tokens_field;
    this.headWith = (sampling) =>
      `{"model":${toJson(model)}${members({ ...always, ...sampling, [this.maxTokensField]: undefined })}`;
    this.head = this.headWith();
    const stream_options = dialect.stream_usage ? { include_usage: true } : undefined;
    this.streamMembers = members({ stream: true, stream_options });
    this.renderedTools = byIdentity((specs) => {
      const tools = specs.map(({ name, description, parameters }) => ({
        type: 'function',
        function: { name, description, parameters },
      }));
      return tools.length > 0 ? members({ tools, tool_choice, parallel_tool_calls }) : '';
    });
  }

  render(request: ModelRequest, stream: boolean): Payload {
    const { instructions, messages, tools, maxOutputTokens, sampling, outputSchema } = request;
    const shown = request.present && withToolMediaApart(messages, this.dialect);
    const { settled, rest } = shown ? { settled: undefined, rest: shown } : this.split(messages);
    const end = `${this.renderHistory(rest, { settled: settled?.ids, added: new Set() })}]}`;
    const system = instructions ? `{"role":"system","content":${toJson(instructions)}},` : '';
    const limit = maxOutputTokens ? `,"${this.maxTokensField}":${maxOutputTokens}` : '';
    const options =
      limit + (stream ? this.streamMembers : '') + this.renderedTools(tools) + this.renderFormat(outputSchema, tools);
    const start = `${sampling ? this.headWith(sampling) : this.head}${options},"messages":[${system}`;
    if (shown) return withMedia(start + end, messages);
    return settled ? [Buffer.from(start), settled.bytes, Buffer.from(end)] : start + end;
  }

  private renderFormat(schema: ModelRequest['outputSchema'], tools: readonly ToolSpec[]): string {
    const mode = this.dialect.json_schema;
    if (!schema || mode === 'never' || (mode === 'without_tools' && tools.length > 0)) return '';
    // Strict mode refuses most schemas that people write, and the gateway validates the answer anyway.
    return members({
      response_format: { type: 'json_schema', json_schema: { name: 'answer', strict: false, schema } },
    });
  }

  private renderHistory(messages: readonly Message[], claims: Claims): string {
    let renamed: Map<string, string> | undefined;
    const parts = tidyTurns(messages, this.dialect.strict_turns).map((message) => {
      const { json, ids } = this.rendered(message);
      if (ids.length === 0) return json;
      if (message.role === 'assistant') renamed = this.claimIds(message, ids, claims);
      if (!renamed) return json;
      const wireIds = ids.map((id) => renamed?.get(id) ?? id);
      return this.renderMessage(message, wireIds);
    });
    return parts.join(',');
  }

  /** Finds new ids for the calls whose own are taken, or have a form that this upstream may refuse. */
  private claimIds(
    message: Message,
    ids: readonly string[],
    { settled, added }: Claims,
  ): Map<string, string> | undefined {
    let renamed: Map<string, string> | undefined;
    for (const id of ids) {
      const accepted = this.dialect.short_call_ids ? shortId.test(id) : this.isOwn(message) || portableId.test(id);
      let wireId = accepted ? id : '';
      // Nine letters and digits suit every upstream, and counting gives the same id on every later request.
      for (
        let serial = added.size + (settled?.size ?? 0);
        !wireId || added.has(wireId) || settled?.has(wireId);
        serial++
      )
        wireId = `c${String(serial).padStart(8, '0')}`;
      added.add(wireId);
      if (wireId !== id) (renamed ??= new Map()).set(id, wireId);
    }
    return renamed;
  }

  private renderMessage(message: Message, ids: readonly string[]): string {
    if (message.role === 'user') {
      const [content, media] = [contentOf(message), message.blocks.filter(isMedia)];
      return media.length > 0 ? renderParts(content, media, this.dialect) : toJson({ role: 'user', content });
    }
    if (message.role === 'tool')
      return toJson({ role: 'tool', tool_call_id: ids[0], content: resultOf(message)?.text });
    const { empty_content, echo_reasoning, reasoning_placeholder } = this.dialect;
    const own = this.isOwn(message);
    const calls = callsOf(message).map((call, position) => this.renderCall(call, ids[position], own, position === 0));
    return toJson({
      role: 'assistant',
      content: textOf(message) || (empty_content === 'null_value' ? null : ''),
      reasoning_content: echo_reasoning ? (own && textOf(message, 'thinking')) || reasoning_placeholder : undefined,
      tool_calls: calls.length > 0 ? calls : undefined,
    });
  }

  private renderCall(call: ToolCallBlock, id: string | undefined, own: boolean, first: boolean): object {
    // A model may call a name that no tool could have, and the upstream would refuse to see it again.
    const name = call.name.replace(/[^\w-]/g, '_').slice(0, 64) || '_';
    const signature = first && this.dialect.signature_placeholder;
    const placeholder = signature ? { google: { thought_signature: signature } } : undefined;
    const extra_content = (own ? call.vendor : undefined) ?? placeholder;
    return { id, type: 'function', function: { name, arguments: call.arguments }, extra_content };
  }

  private isOwn(message: Message): boolean {
    return message.metadata?.model === this.name;
  }
}
