import type { RunnableAgent } from '../../core/agent.js';
import { GatewayError } from '../../core/errors.js';
import { type AttachmentBlock, type Message, textOf, withAttachments } from '../../core/messages.js';
import type { AgentOutput, AskOptions } from '../../core/turn.js';
import type { OutputEntry } from '../journal/entries.js';
import type { RunAgent, Scope } from './scope.js';
import { LeaseLost } from '../session/holding.js';
import { timeWithin } from './deadline.js';

const maxStages = 2000;

export interface Stage extends Omit<AskOptions, 'history'> {
  readonly step: string;
  readonly agent: RunnableAgent;
  readonly input: string;
  readonly history: readonly Message[];
  readonly attachments?: readonly AttachmentBlock[];
  readonly listen?: Scope['listen'];
  /** A function or a model call of the asking agent itself, which is not one level deeper. */
  readonly own?: boolean;
}

export function workflowChanged(name: string): GatewayError {
  const message = `The workflow ${name} was changed while this run was under way, so the run was stopped. Its tool_calls show what had been done.`;
  return new GatewayError('workflow_changed', message);
}

/** A failure that concerns the whole run, so that no workflow or model may go on from it. */
export function endsAttempt(error: unknown, { signal, attempt }: Scope): boolean {
  if (signal.aborted || error instanceof LeaseLost) return true;
  return error instanceof GatewayError && (error.error === 'workflow_changed' || (error.backOff && attempt.background));
}

/** Of a failure that the run goes on from. Nothing else would tell the operator its cause. */
export function recordFailure({ attempt, span }: Scope, step: string, error: GatewayError): void {
  const { journal, logger, runId } = attempt;
  if (journal.find('failure', step)) return;
  journal.add({ kind: 'failure', step, at: Date.now(), error: error.error, reason: error.message });
  logger.warn({ trace_id: span.traceId, run_id: runId, step, err: error }, 'step failed, and the run goes on');
}

export function outputEntry(step: string, sender: string, receiver: string, output: AgentOutput): OutputEntry {
  const { content, metadata, structured, stopReason, skipped } = output;
  const message: Message = { role: 'assistant', sender, receiver, blocks: [{ type: 'text', text: content }], metadata };
  return { kind: 'output', step, at: Date.now(), message, structured, stopReason, skipped };
}

function outputOf({ message, structured, stopReason, skipped }: OutputEntry): AgentOutput {
  return { content: textOf(message), metadata: message.metadata, structured, stopReason, skipped };
}

/** One agent asks another, under a span, a time-out and a path of its own. A finished stage is never run again. */
export async function runStage(parent: Scope, stage: Stage, runAgent: RunAgent): Promise<AgentOutput | undefined> {
  const { attempt } = parent;
  const { step, agent, history, outputSchema, metadata, listen } = stage;
  const { journal } = attempt;
  const asked = journal.find('input', step);
  if (asked && asked.message.receiver !== agent.name) throw workflowChanged(parent.agent.name);
  const recorded = journal.find('output', step);
  if (recorded) return outputOf(recorded);

  parent.signal.throwIfAborted();
  const depthLeft = stage.own ? parent.depthLeft : Math.min(parent.depthLeft - 1, agent.limits.maxDepth);
  if (depthLeft < 0)
    throw new GatewayError('workflow_limit', `${agent.name} was not asked: agents are nested deeper than max_depth.`);
  if (!asked && journal.stages >= maxStages)
    throw new GatewayError('workflow_limit', `A run can have at most ${maxStages} stages.`);
  const blocks = [{ type: 'text', text: stage.input }] as const;
  const asking: Message = { role: 'user', sender: parent.agent.name, receiver: agent.name, blocks, metadata };
  const { message } = asked ?? journal.add({ kind: 'input', step, at: Date.now(), message: asking });

  const { signal, deadline, release } = timeWithin(parent, agent);
  const span = parent.span.child(
    { kind: 'agent', tracing: agent.tracing },
    { ...parent.span.scope, agent: agent.name },
  );
  const scope = { attempt, agent, parent, path: `${step}/`, depthLeft, signal, deadline, span, listen };
  try {
    const whole = withAttachments(dated(message, scope), stage.attachments);
    const output = await runAgent(scope, { history, message: whole, outputSchema });
    const entry = output && outputEntry(step, agent.name, parent.agent.name, output);
    if (entry) {
      journal.add({ ...entry, repeats: agent.custom ? undefined : true });
      await journal.flush();
    }
    const status = output?.skipped ? 'skipped' : 'completed';
    const usage = journal.usageBelow(scope.path);
    span.end({ status: output ? status : 'waiting', usage }, { input: [message], output: entry?.message });
    return output;
  } catch (error) {
    const usage = journal.usageBelow(scope.path);
    span.end({ status: 'failed', error: GatewayError.from(error).error, usage }, { input: [message] });
    throw error;
  } finally {
    release();
  }
}

/** A stage's model needs the date as much as the first one does. */
function dated(message: Message, { attempt }: Scope): Message {
  const [question] = attempt.journal.entries;
  const notes = question?.kind === 'question' ? question.message.blocks.filter(({ type }) => type === 'context') : [];
  return { ...message, blocks: [...message.blocks, ...notes] };
}
