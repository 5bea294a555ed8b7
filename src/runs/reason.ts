import type { Delta } from '../core/events.js';
import { react, type Reply, type Think } from '../core/loop.js';
import type { Message } from '../core/messages.js';
import type { Journal } from './journal/journal.js';
import { helpRequest } from './toolset/ask-user.js';
import { catalogOf } from './toolset/catalog.js';
import type { RunScope } from './toolset/scope.js';
import { toolset } from './toolset/toolset.js';

/** Runs an agent's loop on journalled ports. Resolves to its answer, or to nothing when it waits for a person. */
export function reason(
  scope: RunScope,
  conversation: readonly Message[],
  deadline: number,
  emit?: (delta: Delta) => void,
): Promise<Message | undefined> {
  const { agent, journal, signal, span } = scope;
  const { instructions, limits } = agent;
  const catalog = catalogOf(agent);

  const think = journalled(journal, async (_step, messages) => {
    signal.throwIfAborted();
    const { maxOutputTokens } = limits;
    const request = { instructions, messages, tools: catalog.specs, maxOutputTokens, signal, deadline, emit, span };
    const { blocks, finish, usage, model } = await agent.model.generate(request);
    const message: Message = { role: 'assistant', sender: agent.name, receiver: 'user', blocks, metadata: { model } };
    return { message, finish, usage };
  });
  const askForHelp =
    agent.onToolErrors === 'ask_user'
      ? journalled(journal, (step, messages) => helpRequest(agent.name, step, messages))
      : undefined;

  return react(conversation, { think, act: toolset(scope, catalog), askForHelp }, limits);
}

/** A reply is stored with whatever follows it: the start of its tools, or the end of the run. */
function journalled(journal: Journal, think: (...args: Parameters<Think>) => Promise<Reply> | Reply): Think {
  return async (step, messages) => {
    const recorded = journal.find('reply', step);
    if (recorded) return recorded;
    const { message, finish, usage } = await think(step, messages);
    return journal.add({ kind: 'reply', step, at: Date.now(), message, finish, usage });
  };
}
