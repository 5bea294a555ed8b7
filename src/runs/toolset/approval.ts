import { stringifyJson } from '../../core/json.js';
import type { Call } from '../../core/loop.js';
import type { Arguments, Tool } from '../../core/tool.js';
import type { PauseEntry } from '../journal/entries.js';
import type { Scope } from '../agents/scope.js';
import type { Decision } from '../session/record.js';
import { askUser } from './ask-user.js';
import type { Outcome, ToolResult } from './outcome.js';

export interface PreparedCall extends Call {
  readonly tool: Tool;
  readonly args: Arguments;
}

type Prepare = (call: Call) => PreparedCall | ToolResult;

const changed: ToolResult = {
  status: 'not_run',
  text: 'Not run: the tool was reconfigured after approval was asked for. Call it again to ask anew.',
};

export function needsPerson({ attempt: { tenure, caller } }: Scope, { tool, args }: PreparedCall): boolean {
  return tenure.session.record.doubts?.includes(tool.name) === true || tool.needsApproval(args, caller);
}

/** Holds a call that needs a person. Once one was asked, only their stored decision counts, whatever the policy. */
export function withApproval(
  scope: Scope,
  prepare: Prepare,
  run: (call: PreparedCall) => Outcome,
): (call: Call) => Outcome {
  const { journal, tenure, approvalTtlMs } = scope.attempt;

  const firstTime = (call: PreparedCall): Outcome => {
    const { step, tool, args } = call;
    if (!needsPerson(scope, call)) return run(call);
    const doubted = tenure.session.record.doubts?.includes(tool.name);
    const [kind, at] = [tool === askUser ? 'ask' : 'approval', Date.now()] as const;
    journal.add({
      kind,
      step,
      at,
      tool: tool.name,
      target: tool.target,
      arguments: args,
      expiresAt: at + approvalTtlMs,
      ...(doubted && { doubted }),
    });
    return undefined;
  };

  const afterAsking = (call: Call, asked: PauseEntry): Outcome => {
    const decision = tenure.session.record.runs[0]?.pauses?.find(({ step }) => step === call.step)?.decision;
    if (decision?.verdict !== 'approved') return decision && refusal(asked, decision);
    const prepared = prepare(call);
    if (!('tool' in prepared) || prepared.tool.target !== asked.target) return changed;
    return stringifyJson(prepared.args) === stringifyJson(asked.arguments) ? run(prepared) : changed;
  };

  return (call) => {
    const asked = journal.find('approval', call.step) ?? journal.find('ask', call.step);
    if (asked) return afterAsking(call, asked);
    const prepared = prepare(call);
    return 'tool' in prepared ? firstTime(prepared) : prepared;
  };
}

function refusal({ kind }: PauseEntry, { verdict, reason }: Decision): ToolResult {
  if (verdict === 'cancelled')
    return { status: 'not_run', text: 'Not run: the turn was interrupted before anyone decided.' };
  if (kind === 'ask') return { status: 'denied', text: 'The user did not answer in time.' };
  if (verdict === 'expired')
    return { status: 'denied', text: 'Denied: nobody approved this call in time. It was not run.' };
  return { status: 'denied', text: `Denied by the approver, and not run.${reason ? ` Reason: ${reason}` : ''}` };
}
