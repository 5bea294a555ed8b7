import { GatewayError } from '../../core/errors.js';
import { parseJson } from '../../core/json.js';
import type { Reply, Think } from '../../core/loop.js';
import { callsOf, type Message, textOf } from '../../core/messages.js';
import type { ToolSpec } from '../../core/tool.js';
import type { AgentOutput, OutputSchema } from '../../core/turn.js';
import { outputFormat } from '../../output/output-format.js';
import { guidedInstructions } from '../guidance.js';
import type { DraftEntry } from '../journal/entries.js';
import type { Scope } from '../scope.js';
import { checkBudget } from './budget.js';
import { instructionsOf } from './instructions.js';

/** A reply as it would be stored, and why it should not be. */
interface Verdict {
  readonly reply: Reply;
  readonly problem?: string;
  /** Asking the same model again could mend it. */
  readonly correctable?: boolean;
}

export function outputOf({ message, structured }: Reply): AgentOutput {
  const content = textOf(message);
  return {
    content,
    structured: structured ? (parseJson(content) as AgentOutput['structured']) : undefined,
    metadata: message.metadata,
  };
}

/**
 * The loop's model port. A reply is stored with whatever follows it: the start of its tools, or the end of the stage.
 * One that is not good enough is stored as a draft, and the next tier is asked, or the same model again.
 */
export function thinker(scope: Scope, tools: readonly ToolSpec[], outputSchema?: OutputSchema): Think {
  const { agent, attempt, signal, deadline, span, parent } = scope;
  const { journal, guidance = {} } = attempt;
  const { outputRetries, maxOutputTokens: ownLimit } = agent.limits;
  const { sampling, maxOutputTokens: askedLimit } = guidance;
  const maxOutputTokens = askedLimit && ownLimit ? Math.min(askedLimit, ownLimit) : (askedLimit ?? ownLimit);
  const format = outputSchema && outputFormat(outputSchema);
  const guided = guidedInstructions(instructionsOf(scope), guidance);
  const instructions = format ? `${guided}\n\n${format.instructions}` : guided;
  let tier = 0;

  const generate = async (step: string, messages: readonly Message[]): Promise<Reply> => {
    if (parent || scope.listen) await journal.flush();
    signal.throwIfAborted();
    checkBudget(scope);
    const emit = scope.listen?.(agent.name, step);
    const request = {
      instructions,
      messages,
      tools,
      maxOutputTokens,
      sampling,
      outputSchema,
      signal,
      deadline,
      emit,
      span,
    };
    const { blocks, finish, usage, model } = await (agent.tiers[tier - 1]?.model ?? agent.model).generate(request);
    const receiver = parent?.agent.name ?? 'user';
    return { message: { role: 'assistant', sender: agent.name, receiver, blocks, metadata: { model } }, finish, usage };
  };

  const judge = (reply: Reply): Verdict => {
    const next = agent.tiers[tier];
    if ((!format && !next) || reply.finish === 'filter') return { reply };
    const calls = callsOf(reply.message);
    if (calls.length > 0) return { reply, problem: calls.find(({ defect }) => defect)?.defect };
    if (reply.finish === 'length') return { reply, problem: 'It was cut off.' };
    const checked = format?.check(textOf(reply.message));
    if (checked?.problem) return { reply, problem: checked.problem, correctable: true };
    const accepted = checked ? { ...reply, message: withText(reply.message, checked.json), structured: true } : reply;
    return {
      reply: accepted,
      problem: next?.when?.(outputOf(accepted)) ? 'It met the condition to escalate.' : undefined,
    };
  };

  return async (step, conversation) => {
    let messages = conversation;
    for (let drafts = 0, corrections = 0; ; drafts++) {
      const draftStep = `${step}~${drafts}`;
      let draft = journal.find('draft', draftStep);
      if (!draft) {
        const recorded = journal.find('reply', step);
        const { reply, problem, correctable }: Verdict = recorded
          ? { reply: recorded }
          : judge(await generate(step, messages));
        const escalated = tier < agent.tiers.length;
        if (problem === undefined || !(escalated || correctable)) {
          if (!recorded) journal.add({ kind: 'reply', step, at: Date.now(), ...reply });
          checkBudget(scope);
          return reply;
        }
        draft = journal.add<DraftEntry>({
          kind: 'draft',
          step: draftStep,
          at: Date.now(),
          ...reply,
          problem,
          escalated,
        });
        await journal.flush();
      }
      if (draft.escalated) tier = Math.min(tier + 1, agent.tiers.length);
      else if (corrections++ < outputRetries) messages = [...messages, draft.message, correction(draft)];
      else
        throw new GatewayError(
          'invalid_output',
          `The answer of ${agent.name} did not match its schema in ${corrections} tries. ${draft.problem}`,
        );
    }
  };
}

function withText(message: Message, text: string): Message {
  return { ...message, blocks: [...message.blocks.filter(({ type }) => type !== 'text'), { type: 'text', text }] };
}

function correction({ message, problem }: DraftEntry): Message {
  const text = `That answer cannot be used. ${problem} Answer again, with the JSON object alone.`;
  return { role: 'user', sender: 'gateway', receiver: message.sender, blocks: [{ type: 'text', text }] };
}
