import { react, type Think } from '../../core/loop.js';
import type { AgentOutput } from '../../core/turn.js';
import type { RunAgent, Scope, Task } from './scope.js';
import { helpRequest } from '../toolset/ask-user.js';
import { catalogOf } from '../toolset/catalog.js';
import { toolset } from '../toolset/toolset.js';
import { briefed } from './briefing.js';
import { thinker } from './think.js';
import { outputOf } from './verdict.js';

/** Runs the loop on journalled ports. */
export async function reactAgent(scope: Scope, task: Task, runAgent: RunAgent): Promise<AgentOutput | undefined> {
  const { agent, attempt, path } = scope;
  const { journal } = attempt;
  const message = agent.briefing ? await briefed(scope, task.message) : task.message;
  const catalog = catalogOf(agent, attempt.agents, attempt.caller);
  const think = thinker(scope, catalog.specs, task.outputSchema);
  const help: Think = (step, messages) =>
    Promise.resolve(
      journal.find('reply', step) ??
        journal.add({ kind: 'reply', step, at: Date.now(), ...helpRequest(agent.name, step, messages) }),
    );
  const ports = {
    think,
    act: toolset(scope, catalog, runAgent),
    askForHelp: agent.onToolErrors === 'ask_user' ? help : undefined,
  };
  const answer = await react(task.history.concat(message), ports, agent.limits, path);
  return answer && outputOf(answer);
}
