import { GatewayError } from '../core/errors.js';
import { stringifyJson } from '../core/json.js';
import type { Block } from '../core/messages.js';
import type { Model, ModelReply, ModelRequest } from '../core/model.js';
import type { Usage } from '../core/usage.js';
import { checkArguments } from '../models/arguments.js';
import { estimateUsage } from '../models/estimates.js';

export interface ScriptedToolCall {
  readonly name: string;
  /** Text is taken as the model's raw output, so a test can send broken JSON. */
  readonly arguments?: Readonly<Record<string, unknown>> | string;
}

export interface ScriptedAnswer {
  readonly text?: string;
  readonly thinking?: string;
  readonly toolCalls?: readonly ScriptedToolCall[];
  readonly finish?: ModelReply['finish'];
  readonly usage?: Usage;
}

type Outcome = string | ScriptedAnswer | Error;

export type ScriptedReply = Outcome | ((request: ModelRequest) => Outcome | Promise<Outcome>);

/** A model for tests. It gives its replies in order, one for each call, and fails when asked for more. */
export class ScriptedModel implements Model {
  readonly requests: ModelRequest[] = [];

  constructor(
    readonly name: string,
    private readonly replies: readonly ScriptedReply[],
    readonly contextWindow = 128_000,
  ) {}

  /** How many replies have not been asked for. */
  get remaining(): number {
    return Math.max(0, this.replies.length - this.requests.length);
  }

  async generate(request: ModelRequest): Promise<ModelReply> {
    request.signal.throwIfAborted();
    const number = this.requests.push({ ...request, messages: [...request.messages] });
    const reply = this.replies[number - 1];
    if (reply === undefined) {
      const script = `its script has ${this.replies.length}`;
      throw new GatewayError(
        'internal_error',
        `ScriptedModel "${this.name}" was asked for reply ${number}; ${script}.`,
      );
    }
    const outcome = typeof reply === 'function' ? await reply(request) : reply;
    if (isError(outcome)) throw outcome;
    const answer = typeof outcome === 'string' ? { text: outcome } : outcome;

    const blocks: Block[] = [];
    for (const type of ['thinking', 'text'] as const) {
      const text = answer[type];
      if (!text) continue;
      blocks.push({ type, text });
      for (const word of text.split(/(?<= )/)) request.emit?.({ type: `${type}.delta`, text: word });
    }
    for (const [position, { name, arguments: given = {} }] of (answer.toolCalls ?? []).entries()) {
      const text = typeof given === 'string' ? given : stringifyJson(given);
      blocks.push({ type: 'tool_call', id: `call_${number}_${position}`, name, ...checkArguments(text) });
    }
    const usage = answer.usage ?? estimateUsage(request, blocks);
    return { blocks, finish: answer.finish ?? 'stop', usage, model: this.name };
  }
}

/** Under Jest, Node's own errors come from another realm and fail `instanceof`. */
function isError(outcome: Outcome): outcome is Error {
  return typeof outcome === 'object' && 'message' in outcome;
}
