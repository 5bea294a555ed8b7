import type { RunnableAgent } from '../../core/agent.js';
import { GatewayError } from '../../core/errors.js';
import { parseJson } from '../../core/json.js';
import type { Call } from '../../core/loop.js';
import type { Arguments, ToolSpec } from '../../core/tool.js';
import { cut } from '../../tools/result-text.js';
import { endsAttempt, recordFailure, runStage } from '../agents/stage.js';
import { writesNote } from '../journal/calls.js';
import { attachmentsNamedIn } from '../views/attachments.js';
import type { RunAgent, Scope } from '../agents/scope.js';
import type { ToolResult } from './outcome.js';

const parameters = {
  type: 'object',
  properties: {
    input: {
      type: 'string',
      description:
        'The whole task. The agent sees nothing else of this conversation, but for attachments whose ids you give.',
    },
  },
  required: ['input'],
};

export function delegateSpec({ name, description }: RunnableAgent): ToolSpec {
  return { name, description: description || `Hands a task to the agent ${name}.`, parameters };
}

/** An agent as another's tool. The call only reads, as far as recovery goes: the agent's own steps are in the journal. */
export async function delegate(
  scope: Scope,
  { step, block }: Call,
  agent: RunnableAgent,
  runAgent: RunAgent,
): Promise<ToolResult | undefined> {
  const { journal } = scope.attempt;
  const { input } = parseJson(block.arguments) as Arguments;
  if (typeof input !== 'string' || !input.trim())
    return { status: 'error', text: block.defect ?? 'Give the task as "input", as text.' };
  if (!journal.find('start', step))
    journal.add({ kind: 'start', step, at: Date.now(), tool: agent.name, effect: 'read' });
  try {
    const attachments = journal.hasMedia ? attachmentsNamedIn(input, journal.entries) : undefined;
    const output = await runStage(scope, { step, agent, input, attachments, history: [] }, runAgent);
    return (
      output && {
        status: 'ok',
        text: cut(output.content, scope.agent.limits.maxToolResultBytes) || 'It answered nothing.',
      }
    );
  } catch (thrown) {
    const error = GatewayError.from(thrown);
    // When a model is out of reach, a retry of the run can still continue the stage.
    if (endsAttempt(thrown, scope) || error.status === 503 || error.status === 429) throw thrown;
    recordFailure(scope, step, error);
    const writes = writesNote(journal.entries, (other) => other.startsWith(`${step}/`));
    return { status: 'error', text: `The agent failed (${error.error}). ${writes ?? 'It had changed nothing.'}` };
  }
}
