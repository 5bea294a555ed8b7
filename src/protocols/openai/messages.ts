import { isObject } from '../../core/json.js';
import type { AttachmentSource } from '../../media/sources.js';
import type { EarlierMessage } from '../../runs/journal/guidance.js';
import { contentRule } from '../../runs/asking/query-rules.js';
import { ParameterError } from './errors.js';
import { attachmentOf } from './media-parts.js';

const maxMessages = 10_000;

/** Clients send an answer back as they got it, with these beside its text. */
const echoed = new Set(['refusal', 'annotations', 'reasoning_content', 'parsed']);

export interface Conversation {
  /** The system and developer messages. */
  readonly instructions?: string;
  readonly history: readonly EarlierMessage[];
  readonly content: string;
  /** Oldest first. */
  readonly attachments: readonly AttachmentSource[];
}

interface Said {
  readonly role: EarlierMessage['role'] | 'system';
  readonly text: string;
  readonly media?: readonly AttachmentSource[];
}

export function isEmpty(value: unknown): boolean {
  return value === null || (typeof value === 'object' && Object.keys(value).length === 0);
}

function readContent(role: Said['role'], content: unknown, param: string): Said {
  if (typeof content === 'string') return { role, text: content };
  if (!Array.isArray(content)) throw new ParameterError(param, 'must be text, or a list of parts');
  const media: AttachmentSource[] = [];
  const texts = content.flatMap((part: unknown, index) => {
    if (isObject(part) && part.type === 'text' && typeof part.text === 'string') return [part.text];
    if (role !== 'user')
      throw new ParameterError(`${param}[${index}]`, "must be a text part. Only a user's may be media");
    media.push(attachmentOf(part, `${param}[${index}]`));
    return [];
  });
  return { role, text: texts.join('\n'), media: media.length > 0 ? media : undefined };
}

/** A client sends all its media again with each message. Past the limit, the oldest becomes a note. */
function withMediaApart(earlier: readonly Said[], latest: Said, most: number): Omit<Conversation, 'instructions'> {
  const attachments = [...(latest.media ?? [])];
  const history = earlier.map(({ role, text }) => ({ role: role as EarlierMessage['role'], text }));
  for (let position = earlier.length - 1; position >= 0; position--) {
    const [media, message] = [earlier[position]?.media, history[position]];
    if (!media || !message) continue;
    if (attachments.length + media.length > most) message.text += '\n\n[Its attachments are no longer shown.]';
    else attachments.unshift(...media.map((source) => ({ ...source, earlier: position })));
  }
  return { history, content: latest.text, attachments };
}

function readMessage(message: unknown, index: number): Said {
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
  return readContent(role, role === 'assistant' ? (message.content ?? '') : message.content, `${param}.content`);
}

export function conversationOf(messages: unknown, maxAttachments: number): Conversation {
  if (!Array.isArray(messages) || messages.length === 0 || messages.length > maxMessages) {
    throw new ParameterError('messages', `must be a list of 1 to ${maxMessages} messages`);
  }
  const all = messages.map(readMessage);
  const history = all.filter((message) => message.role !== 'system');
  const last = history.pop();
  if (last?.role !== 'user') throw new ParameterError('messages', "must end with the user's message");
  const problem = last.media ? undefined : contentRule(last.text);
  if (problem) throw new ParameterError(`messages[${all.indexOf(last)}].content`, problem);
  const system = all.filter(({ role, text }) => role === 'system' && text !== '').map(({ text }) => text);
  return {
    instructions: system.length > 0 ? system.join('\n\n') : undefined,
    ...withMediaApart(history, last, maxAttachments),
  };
}
