import { isObject } from '../../core/json.js';
import type { EarlierMessage } from '../../runs/guidance.js';
import { contentRule } from '../../runs/query-rules.js';
import { ParameterError } from './errors.js';

export const maxMessages = 10_000;

/** Clients send an answer back as they got it, with these beside its text. */
const echoed = new Set(['refusal', 'annotations', 'reasoning_content', 'parsed']);

export interface Conversation {
  /** The system and developer messages. */
  readonly instructions?: string;
  readonly history: readonly EarlierMessage[];
  readonly content: string;
}

export function isEmpty(value: unknown): boolean {
  return value === null || (typeof value === 'object' && Object.keys(value).length === 0);
}

function textOf(content: unknown, param: string): string {
  if (typeof content === 'string') return content;
  if (!Array.isArray(content)) throw new ParameterError(param, 'must be text, or a list of text parts');
  const texts = content.map((part: unknown, index) => {
    if (isObject(part) && part.type === 'text' && typeof part.text === 'string') return part.text;
    throw new ParameterError(`${param}[${index}]`, 'must be a text part. Images, audio and files are not supported');
  });
  return texts.join('\n');
}

function readMessage(message: unknown, index: number): EarlierMessage | { role: 'system'; text: string } {
  const param = `messages[${index}]`;
  if (!isObject(message)) throw new ParameterError(param, 'must be an object');
  const role = message.role === 'developer' ? 'system' : message.role;
  if (role !== 'system' && role !== 'user' && role !== 'assistant') {
    throw new ParameterError(
      `${param}.role`,
      'must be system, developer, user or assistant. An agent runs its own tools',
    );
  }
  for (const name in message) {
    if (name === 'role' || name === 'content' || isEmpty(message[name]) || (role === 'assistant' && echoed.has(name)))
      continue;
    throw new ParameterError(`${param}.${name.slice(0, 100)}`, 'is not supported. A message has a role and content');
  }
  return { role, text: textOf(role === 'assistant' ? (message.content ?? '') : message.content, `${param}.content`) };
}

export function conversationOf(messages: unknown): Conversation {
  if (!Array.isArray(messages) || messages.length === 0 || messages.length > maxMessages) {
    throw new ParameterError('messages', `must be a list of 1 to ${maxMessages} messages`);
  }
  const all = messages.map(readMessage);
  const history = all.filter((message) => message.role !== 'system');
  const last = history.pop();
  if (last?.role !== 'user') throw new ParameterError('messages', "must end with the user's message");
  const problem = contentRule(last.text);
  if (problem) throw new ParameterError(`messages[${all.indexOf(last)}].content`, problem);
  const system = all.filter(({ role, text }) => role === 'system' && text !== '').map(({ text }) => text);
  return { instructions: system.length > 0 ? system.join('\n\n') : undefined, history, content: last.text };
}
