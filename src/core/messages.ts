import type { Attachment, Media } from './media.js';

export interface TextBlock {
  readonly type: 'text';
  readonly text: string;
}

/** Text that the gateway adds for the model, such as the date. Callers never see it. */
export interface ContextBlock {
  readonly type: 'context';
  readonly text: string;
}

export interface ThinkingBlock {
  readonly type: 'thinking';
  readonly text: string;
}

export interface ToolCallBlock {
  readonly type: 'tool_call';
  /** Pairs the call with its result on the wire. Unique within its message, and used for nothing else. */
  readonly id: string;
  readonly name: string;
  /** Always the text of a JSON object, so that long integers keep their digits and any upstream takes it back. */
  readonly arguments: string;
  /** Why the model's own arguments were replaced by `{}`. Such a call is never run. */
  readonly defect?: string;
  /** Opaque fields that go back only to the upstream named in the message's `metadata.model`. */
  readonly vendor?: unknown;
}

export type ToolStatus = 'ok' | 'error' | 'denied' | 'not_run' | 'unknown';

export interface ToolResultBlock {
  readonly type: 'tool_result';
  readonly callId: string;
  readonly status: ToolStatus;
  readonly text: string;
}

/** Stored media. These come last in a message, and no model is sent one: it gets notes and `media` blocks instead. */
export interface AttachmentBlock extends Attachment {
  readonly type: 'attachment';
  /** What was read from it for a model, if anything. */
  readonly text: string;
  /** It is shown with the user's message, but a tool made it. */
  readonly made?: boolean;
}

/** Media of a kind that the model accepts, in a user's or a tool's message. It is never stored. */
export interface MediaBlock {
  readonly type: 'media';
  /** To be shown just before it. It holds the id that tools take. */
  readonly text: string;
  readonly media: Media;
  /** An estimate. */
  readonly tokens: number;
}

export type Block =
  TextBlock | ContextBlock | ThinkingBlock | ToolCallBlock | ToolResultBlock | AttachmentBlock | MediaBlock;

/** Never changed once made, so whatever is derived from a message may be cached by its identity. */
export interface Message {
  readonly role: 'user' | 'assistant' | 'tool';
  /** `user`, or the name of an agent or a tool. */
  readonly sender: string;
  readonly receiver: string;
  /** A `tool` message holds exactly one result. */
  readonly blocks: readonly Block[];
  readonly metadata?: Readonly<Record<string, unknown>>;
}

interface Content {
  readonly blocks: readonly Block[];
}

export function textOf({ blocks }: Content, type: 'text' | 'thinking' = 'text'): string {
  let text = '';
  for (const block of blocks) if (block.type === type) text += block.text;
  return text;
}

/** What a model said or thought when it made its calls. */
export function reasoningOf(reply: Content): string {
  return textOf(reply) || textOf(reply, 'thinking');
}

export function callsOf({ blocks }: Content): ToolCallBlock[] {
  return blocks.filter((block) => block.type === 'tool_call');
}

export function resultOf({ blocks }: Content): ToolResultBlock | undefined {
  return blocks.find((block) => block.type === 'tool_result');
}

export function hasAttachments({ blocks }: Content): boolean {
  return blocks.at(-1)?.type === 'attachment';
}

export function attachmentsOf({ blocks }: Content): AttachmentBlock[] {
  return blocks.filter((block) => block.type === 'attachment');
}

export function withAttachments(message: Message, attachments?: readonly AttachmentBlock[]): Message {
  return attachments?.length ? { ...message, blocks: [...message.blocks, ...attachments] } : message;
}

export function resultMessage(call: ToolCallBlock, receiver: string, status: ToolStatus, text: string): Message {
  return {
    role: 'tool',
    sender: call.name,
    receiver,
    blocks: [{ type: 'tool_result', callId: call.id, status, text }],
  };
}
