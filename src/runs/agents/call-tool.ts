import { GatewayError } from '../../core/errors.js';
import { stringifyJson } from '../../core/json.js';
import { type Call, callsAt } from '../../core/loop.js';
import { type Message, resultOf, type ToolStatus } from '../../core/messages.js';
import type { Arguments, Tool } from '../../core/tool.js';
import type { CallResult } from '../../core/turn.js';
import { noUsage } from '../../core/usage.js';
import type { ReplyEntry } from '../journal/entries.js';
import type { RunAgent, Scope } from './scope.js';
import { toolset } from '../toolset/toolset.js';
import { checkBudget } from './budget.js';

interface DirectCall {
  readonly step: string;
  readonly tool: Tool;
  readonly args: Arguments;
  readonly required: boolean;
}

/** A call by a `reply()`. It is stored as a model's would be, so approvals, recovery and the run's record treat both alike. */
export async function callTool(scope: Scope, direct: DirectCall, runAgent: RunAgent): Promise<CallResult | undefined> {
  const { step, tool, required } = direct;
  const act = toolset(scope, { byName: new Map([[tool.name, tool]]), delegates: new Map() }, runAgent);
  for (let number = 1; ; number++) {
    const call = storedCall(scope, `${step}/${number}`, direct);
    const earlier = call && endedEarlier(scope, call);
    const message = call && (await act(call));
    const result = message && resultOf(message);
    if (!result) return undefined;
    const { status, text } = result;
    if (status === 'ok' || !required) return { status, text };
    if (!earlier || !isHarmless(status, tool))
      throw new GatewayError('workflow_failed', `The tool ${tool.name} ended as ${status}, in the step ${step}.`);
  }
}

function storedCall(scope: Scope, step: string, { tool, args }: DirectCall): Call | undefined {
  const { journal } = scope.attempt;
  let reply: ReplyEntry | undefined = journal.find('reply', step);
  if (!reply) {
    scope.signal.throwIfAborted();
    checkBudget(scope);
    const blocks = [{ type: 'tool_call', id: 'call', name: tool.name, arguments: stringifyJson(args) }] as const;
    const message: Message = { role: 'assistant', sender: scope.agent.name, receiver: tool.name, blocks };
    reply = journal.add<ReplyEntry>({ kind: 'reply', step, at: Date.now(), message, finish: 'stop', usage: noUsage });
  }
  return callsAt(step, reply.message)[0];
}

/** In an earlier attempt at the run, which also withdrew its open approvals when it failed. */
function endedEarlier({ attempt: { journal, tenure } }: Scope, { step }: Call): boolean {
  const pause = tenure.session.record.runs[0]?.pauses?.find((one) => one.step === step);
  return journal.find('result', step) !== undefined || pause?.decision?.verdict === 'cancelled';
}

/** To make the call again. A write that has started never is. */
function isHarmless(status: ToolStatus, { effect }: Tool): boolean {
  return status === 'not_run' || (status === 'error' && effect !== 'write');
}
