import type { Act, Call } from '../../core/loop.js';
import { callsOf, type Message, resultMessage } from '../../core/messages.js';
import { ToolError } from '../../core/tool.js';
import { missingResult } from '../journal/history.js';
import { type PreparedCall, withApproval } from './approval.js';
import type { Catalog } from './catalog.js';
import { invoke } from './invoke.js';
import type { Outcome, RunScope, ToolResult } from './scope.js';

export const maxCallsPerStep = 128;

/** The one place where a tool call's safeguards are put in order, outermost first. */
export function toolset(scope: RunScope, catalog: Catalog): Act {
  const approved = withApproval(
    scope,
    (call) => prepare(scope, catalog, call),
    (call) => invoke(scope, call),
  );
  return oneWriteAtATime(catalog, journalled(scope, catalog, approved));
}

function oneWriteAtATime({ byName }: Catalog, act: Act): Act {
  let previous: Promise<unknown> | undefined;
  return (call) => {
    if (byName.get(call.block.name)?.effect === 'read') return act(call);
    const result = previous?.then(() => act(call)) ?? act(call);
    previous = result;
    return result;
  };
}

/** A call with a stored result is not made again, and neither is a write that had started. */
function journalled({ journal, agent }: RunScope, { byName }: Catalog, attempt: (call: Call) => Outcome): Act {
  const resultOf = async (call: Call): Promise<Message | undefined> => {
    const start = journal.find('start', call.step);
    const writes = start?.effect === 'write' || byName.get(call.block.name)?.effect === 'write';
    if (start && writes) return missingResult(call, start);
    const result = await attempt(call);
    return result && resultMessage(call.block, agent.name, result.status, result.text);
  };
  return async (call) => {
    const recorded = journal.find('result', call.step);
    if (recorded) return recorded.message;
    const message = await resultOf(call);
    if (!message) return undefined;
    journal.add({ kind: 'result', step: call.step, at: Date.now(), message });
    await journal.flush();
    return message;
  };
}

function prepare({ caller }: RunScope, { byName }: Catalog, call: Call): PreparedCall | ToolResult {
  const { block, reply } = call;
  const tool = byName.get(block.name);
  const failure = (text: string): ToolResult => ({ status: 'error', text });
  if (!tool)
    return failure(`There is no tool named ${block.name}. The tools are: ${[...byName.keys()].join(', ') || 'none'}.`);
  if (block.defect) return failure(block.defect);
  if (reply.blocks.length > maxCallsPerStep && callsOf(reply).indexOf(block) >= maxCallsPerStep) {
    return failure(`Not run: make at most ${maxCallsPerStep} calls at a time.`);
  }
  try {
    return { ...call, tool, args: tool.prepare(block.arguments, caller) };
  } catch (error) {
    return failure(error instanceof ToolError ? error.message : 'The arguments are not a valid JSON object.');
  }
}
