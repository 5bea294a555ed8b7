import { textOf, type Message } from '../../core/messages.js';

const interrupted: Message = {
  role: 'assistant',
  sender: 'gateway',
  receiver: 'user',
  blocks: [{ type: 'text', text: '[This turn ended before an answer was given.]' }],
};

/** A message's text, followed by what the gateway added for the model. */
export function contentOf(message: Message): string {
  let content = textOf(message);
  for (const block of message.blocks) if (block.type === 'context') content += `\n\n${block.text}`;
  return content;
}

export function isEmptyAnswer({ role, blocks }: Message): boolean {
  if (role !== 'assistant') return false;
  return !blocks.some((block) => block.type === 'tool_call' || (block.type === 'text' && /\S/.test(block.text)));
}

/**
 * Smooths over what failed turns leave behind. No upstream takes an empty answer back. Strict ones also want user and
 * assistant to take turns, and refuse a user message straight after a tool result.
 */
export function tidyTurns(messages: readonly Message[], strict: boolean): Message[] {
  const tidy: Message[] = [];
  let previous: Message | undefined;
  for (let message of messages) {
    if (isEmptyAnswer(message)) continue;
    if (strict && previous?.role === 'tool') {
      if (message.role === 'user') tidy.push(interrupted);
    } else if (strict && previous?.role === message.role) {
      tidy.pop();
      const media = previous.blocks.filter(({ type }) => type === 'media');
      const text = `${contentOf(previous)}\n\n`;
      message = { ...message, blocks: [{ type: 'text', text }, ...media, ...message.blocks] };
    }
    tidy.push((previous = message));
  }
  return tidy;
}
