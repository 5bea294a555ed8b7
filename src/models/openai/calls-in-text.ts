import { isObject, parseJson, stringifyJson } from '../../core/json.js';
import type { Block, ToolCallBlock } from '../../core/messages.js';
import { randomHex } from '../../core/random.js';
import type { ToolSpec } from '../../core/tool.js';
import { checkArguments } from '../arguments.js';

export const callOpener = '<tool_call>';
const callCloser = '</tool_call>';

function readCall(json: string, tools: readonly ToolSpec[]): ToolCallBlock | undefined {
  try {
    const call = parseJson(json);
    if (!isObject(call)) return undefined;
    const tool = tools.find(({ name }) => name === call.name);
    const text = typeof call.arguments === 'string' ? call.arguments : stringifyJson(call.arguments ?? {});
    return tool && { type: 'tool_call', id: `call_${randomHex(16)}`, name: tool.name, ...checkArguments(text) };
  } catch {
    return undefined;
  }
}

/** Turns the `<tool_call>` markup that a server failed to parse into calls of the offered tools. */
export function recoverCalls(text: string, tools: readonly ToolSpec[]): Block[] {
  const [start = '', ...sections] = text.split(callOpener);
  const calls: Block[] = [];
  let rest = start;
  for (const section of sections) {
    const end = section.indexOf(callCloser);
    const call = end < 0 ? undefined : readCall(section.slice(0, end), tools);
    if (call) calls.push(call);
    rest += call ? section.slice(end + callCloser.length) : callOpener + section;
  }
  return rest.trim() ? [{ type: 'text', text: rest.trim() }, ...calls] : calls;
}
