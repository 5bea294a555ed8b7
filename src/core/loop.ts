import type { Limits } from './agent.js';
import { GatewayError } from './errors.js';
import { callsOf, type Message, resultOf, type ToolCallBlock } from './messages.js';
import type { ModelReply } from './model.js';
import type { Usage } from './usage.js';

export interface Reply {
  readonly message: Message;
  readonly finish: ModelReply['finish'];
  readonly usage: Usage;
  /** Its text is JSON that matches the schema that was asked for. */
  readonly structured?: boolean;
}

/** One tool call of one reply. `step` is its stable key: the stage's path, the iteration, then its position in the reply. */
export interface Call {
  readonly step: string;
  readonly block: ToolCallBlock;
  readonly reply: Message;
}

export type Think = (step: string, messages: readonly Message[]) => Promise<Reply>;

/** Resolves to the call's result, or to nothing when it waits for a person. */
export type Act = (call: Call) => Promise<Message | undefined>;

export interface LoopPorts {
  readonly think: Think;
  readonly act: Act;
  /** Takes the model's turn after too many tool errors. Without it the run fails. */
  readonly askForHelp?: Think;
}

export function replyStepOf(callStep: string): string {
  return callStep.slice(0, callStep.lastIndexOf('.'));
}

export function callsAt(step: string, reply: Message): Call[] {
  return callsOf(reply).map((block, position) => ({ step: `${step}.${position}`, block, reply }));
}

/** Asks the model, runs its tools, and repeats. Resolves to the answer, or to nothing when a call waits. */
export async function react(
  conversation: readonly Message[],
  { think, act, askForHelp }: LoopPorts,
  limits: Limits,
  path = '',
): Promise<Reply | undefined> {
  let messages = conversation;
  let failures = 0;
  for (let iteration = 1; ; iteration++) {
    const next = failures < limits.maxToolErrors ? think : askForHelp;
    if (!next) throw limit('tool_error_limit', `Its tools failed ${failures} times in a row`, 'max_tool_errors');
    const step = `${path}${iteration}`;
    const reply = await next(step, messages);
    const calls = callsAt(step, reply.message);
    checkFinish(reply, calls.length > 0);
    if (calls.length === 0) return reply;
    if (iteration >= limits.maxSteps) throw limit('step_limit', `It had no answer in ${iteration} steps`, 'max_steps');

    const results = await settle(calls.map(act));
    if (!results.every((result) => result !== undefined)) return undefined;
    failures = results.every((result) => resultOf(result)?.status === 'error') ? failures + 1 : 0;
    messages = [...messages, reply.message, ...results];
  }
}

function checkFinish({ finish }: Reply, hasCalls: boolean): void {
  if (finish === 'filter') {
    throw new GatewayError('content_filtered', "The model's content filter stopped the answer. Rephrase the message.");
  }
  if (finish === 'length' && !hasCalls) throw limit('output_limit', 'Its answer was cut off', 'max_output_tokens');
}

export function limit(error: GatewayError['error'], what: string, setting: string): GatewayError {
  return new GatewayError(error, `The agent was stopped. ${what}. Ask in another way, or raise its ${setting}.`);
}

/** Like `Promise.all`, but fails only once every sibling is over, so that no write is left in flight. */
export async function settle<T>(work: readonly Promise<T>[]): Promise<T[]> {
  if (work.length > 1) await Promise.allSettled(work);
  return Promise.all(work);
}
