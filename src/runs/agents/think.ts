import { GatewayError } from '../../core/errors.js';
import type { Reply, Think } from '../../core/loop.js';
import { type Message, textOf } from '../../core/messages.js';
import type { Present } from '../../core/model.js';
import type { ToolSpec } from '../../core/tool.js';
import type { OutputSchema } from '../../core/turn.js';
import { outputFormat } from '../../output/output-format.js';
import { guidedInstructions } from '../journal/guidance.js';
import type { DraftEntry, ReplyEntry } from '../journal/entries.js';
import { presenter } from './media.js';
import type { Scope } from './scope.js';
import { checkBudget } from './budget.js';
import { instructionsOf } from './instructions.js';
import { judge } from './verdict.js';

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
  const degraded = agent.lacksTools === true || undefined;
  let tier = 0;
  let present: Present | undefined;

  const generate = async (step: string, messages: readonly Message[]): Promise<Reply> => {
    if (parent || scope.listen) await journal.flush();
    signal.throwIfAborted();
    checkBudget(scope);
    const emit = scope.listen?.(agent.name, step);
    if (journal.hasMedia) present ??= presenter(attempt, signal);
    const request = {
      instructions,
      messages,
      tools,
      maxOutputTokens,
      sampling,
      outputSchema,
      present,
      signal,
      deadline,
      underWay: journal.entries.some(({ kind }) => kind === 'reply' || kind === 'result'),
      emit,
      span,
    };
    const { blocks, finish, usage, model } = await (agent.tiers[tier - 1]?.model ?? agent.model).generate(request);
    const receiver = parent?.agent.name ?? 'user';
    return { message: { role: 'assistant', sender: agent.name, receiver, blocks, metadata: { model } }, finish, usage };
  };

  /** Stores the reply as the step's own, or as a draft when there is a way to get a better one. */
  const decide = async (
    step: string,
    draftStep: string,
    messages: readonly Message[],
  ): Promise<ReplyEntry | DraftEntry> => {
    const given = await generate(step, messages);
    const next = agent.tiers[tier];
    const { reply, problem, correctable } = judge(given, format, next);
    if (problem !== undefined && (next || correctable)) {
      const draft: DraftEntry = {
        kind: 'draft',
        step: draftStep,
        at: Date.now(),
        ...reply,
        problem,
        escalated: !!next,
      };
      journal.add(draft);
      await journal.flush();
      return draft;
    }
    // A listener has heard the fence around the object. Listening anew takes that back.
    if (format && textOf(reply.message) !== textOf(given.message)) scope.listen?.(agent.name, step);
    return journal.add({ kind: 'reply', step, at: Date.now(), degraded, ...reply });
  };

  return async (step, conversation) => {
    let messages = conversation;
    for (let drafts = 0, corrections = 0; ; drafts++) {
      const draftStep = `${step}~${drafts}`;
      const reply =
        journal.find('draft', draftStep) ?? journal.find('reply', step) ?? (await decide(step, draftStep, messages));
      checkBudget(scope);
      if (reply.kind === 'reply') return reply;
      if (reply.escalated) tier = Math.min(tier + 1, agent.tiers.length);
      else if (corrections++ < outputRetries) messages = [...messages, reply.message, correction(reply)];
      else {
        const message = `The answer of ${agent.name} did not match its schema in ${corrections} tries. ${reply.problem}`;
        throw new GatewayError('invalid_output', message);
      }
    }
  };
}

function correction({ message, problem }: DraftEntry): Message {
  const text = `That answer cannot be used. ${problem} Answer again, with the JSON object alone.`;
  return { role: 'user', sender: 'gateway', receiver: message.sender, blocks: [{ type: 'text', text }] };
}
