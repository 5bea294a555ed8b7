import { isObject } from '../core/json.js';
import type { ToolCallBlock } from '../core/messages.js';

export function isJsonObject(text: string): boolean {
  try {
    return isObject(JSON.parse(text));
  } catch {
    return false;
  }
}

/** Keeps a model's arguments as they were written, or replaces them. They are never repaired: that would be a guess. */
export function checkArguments(raw: string, cutOff = false): Pick<ToolCallBlock, 'arguments' | 'defect'> {
  const text = raw.trim();
  if (isJsonObject(text)) return { arguments: text };
  if (cutOff) return { arguments: '{}', defect: 'The arguments were cut off by the output limit. Send shorter ones.' };
  if (text === '' || text === 'null') return { arguments: '{}' };
  return { arguments: '{}', defect: 'The arguments were cut off or malformed. Send one complete JSON object.' };
}
