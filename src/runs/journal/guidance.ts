import { type AttachmentBlock, type Message, withAttachments } from '../../core/messages.js';
import type { Sampling } from '../../core/model.js';

/** What a caller asks of every model call of its run. */
export interface Guidance {
  /** They follow each agent's own. */
  readonly instructions?: string;
  readonly sampling?: Sampling;
  /** It can only lower an agent's own limit. */
  readonly maxOutputTokens?: number;
}

/** A message of a conversation that the caller keeps. */
export interface EarlierMessage {
  readonly role: 'user' | 'assistant';
  readonly text: string;
  /** Filled in from those of the query's attachments that name this message. */
  readonly attachments?: readonly AttachmentBlock[];
}

export function guidedInstructions(own: string, { instructions }: Guidance): string {
  if (!instructions) return own;
  return `${own}\n\nThe calling application adds the following. Where the two disagree, the above holds.\n\n${instructions}`;
}

/** A model's history starts with the user, also when the caller's starts with a greeting. */
export function messagesOf(history: readonly EarlierMessage[], agent: string): Message[] {
  const opening: EarlierMessage[] =
    history[0]?.role === 'assistant' ? [{ role: 'user', text: '[The conversation begins.]' }] : [];
  return [...opening, ...history].map(({ role, text, attachments }) => {
    const [sender, receiver] = role === 'user' ? ['user', agent] : [agent, 'user'];
    return withAttachments({ role, sender, receiver, blocks: [{ type: 'text', text }] }, attachments);
  });
}
