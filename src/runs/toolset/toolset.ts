import type { Act, Call } from '../../core/loop.js';
import { callsOf, resultMessage, withAttachments } from '../../core/messages.js';
import { ToolError } from '../../core/tool.js';
import { missingResult } from '../journal/calls.js';
import type { ResultEntry } from '../journal/entries.js';
import type { Attempt, RunAgent, Scope } from '../agents/scope.js';
import { type PreparedCall, withApproval } from './approval.js';
import type { Catalog } from './catalog.js';
import { delegate } from './delegate.js';
import { invoke } from './invoke.js';
import type { Outcome, ToolResult } from './outcome.js';
import { rehearsed } from './rehearsed.js';

const maxCallsPerStep = 128;

type Tools = Pick<Catalog, 'byName' | 'delegates'>;

/** The one place where a tool call's safeguards are put in order. */
export function toolset(scope: Scope, tools: Tools, runAgent: RunAgent): Act {
  const { rehearsal } = scope.attempt;
  const prepared = (call: Call): PreparedCall | ToolResult => prepare(scope, tools, call);
  const run = (call: PreparedCall): Promise<ToolResult> => invoke(scope, call);
  const approved = rehearsal ? rehearsed(scope, rehearsal, prepared, run) : withApproval(scope, prepared, run);
  const dispatch = (call: Call): Outcome => {
    const agent = tools.delegates.get(call.block.name);
    return agent ? delegate(scope, call, agent, runAgent) : approved(call);
  };
  return oneWriteAtATime(scope.attempt, tools, journalled(scope, tools, dispatch));
}

/** Across all stages of the run. */
function oneWriteAtATime(attempt: Attempt, { byName }: Tools, act: Act): Act {
  return (call) => {
    if ((byName.get(call.block.name)?.effect ?? 'read') === 'read') return act(call);
    const next = (): ReturnType<Act> => act(call);
    return (attempt.writes = attempt.writes?.then(next, next) ?? next());
  };
}

/** A call with a stored result is not made again, and neither is a write that had started. */
function journalled({ attempt: { journal }, agent }: Scope, { byName }: Tools, make: (call: Call) => Outcome): Act {
  const resultOf = async (call: Call): Promise<Omit<ResultEntry, 'kind' | 'step' | 'at'> | undefined> => {
    const start = journal.find('start', call.step);
    const writes = start?.effect === 'write' || byName.get(call.block.name)?.effect === 'write';
    if (start && writes) return { message: missingResult(call, start) };
    const result = await make(call);
    if (!result) return undefined;
    const { status, text, attachments, state, provenance, cites, degraded } = result;
    const message = withAttachments(resultMessage(call.block, agent.name, status, text), attachments);
    return { message, state, provenance, cites, degraded };
  };
  return async (call) => {
    const recorded = journal.find('result', call.step);
    if (recorded) return recorded.message;
    const result = await resultOf(call);
    if (!result) return undefined;
    journal.add({ kind: 'result', step: call.step, at: Date.now(), ...result });
    await journal.flush();
    return result.message;
  };
}

function prepare({ attempt }: Scope, { byName, delegates }: Tools, call: Call): PreparedCall | ToolResult {
  const { block, reply } = call;
  const tool = byName.get(block.name);
  const failure = (text: string): ToolResult => ({ status: 'error', text });
  if (!tool) {
    const names = [...byName.keys(), ...delegates.keys()];
    return failure(`There is no tool named ${block.name}. The tools are: ${names.join(', ') || 'none'}.`);
  }
  if (block.defect) return failure(block.defect);
  if (reply.blocks.length > maxCallsPerStep && callsOf(reply).indexOf(block) >= maxCallsPerStep) {
    return failure(`Not run: make at most ${maxCallsPerStep} calls at a time.`);
  }
  try {
    return { ...call, tool, args: tool.prepare(block.arguments, attempt.caller) };
  } catch (error) {
    return failure(error instanceof ToolError ? error.message : 'The arguments are not a valid JSON object.');
  }
}
