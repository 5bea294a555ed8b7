import { z } from 'zod';
import { parseJson } from '../../core/json.js';
import type { Reply } from '../../core/loop.js';
import type { Message } from '../../core/messages.js';
import { type Tool, ToolError } from '../../core/tool.js';
import { noUsage } from '../../core/usage.js';

const input = z.object({
  question: z.string().min(1),
  options: z.array(z.string()).nullish().describe('Answers to choose from, if there is a short list.'),
});

export type Question = z.output<typeof input>;

/** Never runs: the call pauses, and the session's next message is its result. */
export const askUser: Tool = {
  name: 'ask_user',
  description: 'Ask the user a question and wait for the answer. Use it when you cannot go on without them.',
  parameters: {
    type: 'object',
    properties: {
      question: { type: 'string' },
      options: { type: 'array', items: { type: 'string' }, description: input.shape.options.description },
    },
    required: ['question'],
  },
  effect: 'read',
  timeoutMs: 0,
  target: 'ask_user',
  checkCaller: () => undefined,
  prepare(text) {
    const parsed = input.safeParse(parseJson(text));
    if (!parsed.success) throw new ToolError(`Invalid arguments. ${z.prettifyError(parsed.error)}`);
    return parsed.data;
  },
  needsApproval: () => true,
  run: () => Promise.reject(new Error('ask_user is answered by a message.')),
};

/** What an agent says in place of failing, when its tools keep failing. */
export function helpRequest(agent: string, step: string, messages: readonly Message[]): Reply {
  const question = `I could not finish this: ${messages.at(-1)?.sender ?? 'a tool'} keeps failing. How should I go on?`;
  const call = {
    type: 'tool_call',
    id: `help_${step}`,
    name: askUser.name,
    arguments: JSON.stringify({ question }),
  } as const;
  return {
    message: { role: 'assistant', sender: agent, receiver: 'user', blocks: [call] },
    finish: 'stop',
    usage: noUsage,
  };
}
