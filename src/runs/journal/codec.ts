import { parseJson, stringifyJson } from '../../core/json.js';
import type { Block, Message, ToolStatus } from '../../core/messages.js';
import type { Usage } from '../../core/usage.js';
import type { Entry } from './entries.js';

// Field names would be a quarter of a stored turn, so what every turn repeats is stored by position.
// Anything rarer stays the object that it is.
type StoredBlock =
  | [type: 'text' | 'context' | 'thinking', text: string]
  | [type: 'tool_call', id: string, name: string, arguments: string]
  | [type: 'tool_result', callId: string, status: ToolStatus, text: string]
  | Block;
type StoredMessage = [Message['role'], sender: string, receiver: string, StoredBlock[], Message['metadata']?];
type StoredUsage = [input: number, output: number, cost?: number] | Usage;

function packBlock(block: Block): StoredBlock {
  switch (block.type) {
    case 'text':
    case 'context':
    case 'thinking':
      return [block.type, block.text];
    case 'tool_call':
      return block.defect === undefined && block.vendor === undefined
        ? [block.type, block.id, block.name, block.arguments]
        : block;
    case 'tool_result':
      return [block.type, block.callId, block.status, block.text];
    case 'attachment':
    case 'media':
      return block;
  }
}

function unpackBlock(block: StoredBlock): Block {
  if (!Array.isArray(block)) return block;
  if (block[0] === 'tool_call') return { type: block[0], id: block[1], name: block[2], arguments: block[3] };
  if (block[0] === 'tool_result') return { type: block[0], callId: block[1], status: block[2], text: block[3] };
  return { type: block[0], text: block[1] };
}

function packMessage({ role, sender, receiver, blocks, metadata }: Message): StoredMessage {
  const packed = blocks.map(packBlock);
  return metadata ? [role, sender, receiver, packed, metadata] : [role, sender, receiver, packed];
}

function unpackMessage([role, sender, receiver, blocks, metadata]: StoredMessage): Message {
  return { role, sender, receiver, blocks: blocks.map(unpackBlock), metadata };
}

function packUsage(usage: Usage): StoredUsage {
  const { inputTokens, outputTokens, cost, estimated } = usage;
  if (estimated) return usage;
  return cost === undefined ? [inputTokens, outputTokens] : [inputTokens, outputTokens, cost];
}

function unpackUsage(usage: StoredUsage): Usage {
  return Array.isArray(usage) ? { inputTokens: usage[0], outputTokens: usage[1], cost: usage[2] } : usage;
}

export function writeEntry(entry: Entry): string {
  const message = 'message' in entry ? packMessage(entry.message) : undefined;
  const usage = 'usage' in entry ? packUsage(entry.usage) : undefined;
  return stringifyJson((message ?? usage) ? { ...entry, message, usage } : entry);
}

export function readEntry(text: string): Entry {
  const stored = parseJson(text) as { message?: unknown; usage?: unknown };
  if (stored.message) stored.message = unpackMessage(stored.message as StoredMessage);
  if (stored.usage) stored.usage = unpackUsage(stored.usage as StoredUsage);
  return stored as Entry;
}
