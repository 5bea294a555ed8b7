import type { AgentOutput } from '../../core/turn.js';
import type { RunAgent, Scope } from './scope.js';
import { customAgent } from './custom-agent.js';
import { reactAgent } from './react-agent.js';
import { workflowChanged } from './stage.js';

/** Runs any agent on its run's journal. Calling it again with that journal continues where it was. */
export const runAgent: RunAgent = (scope, asked) => {
  const { agent, attempt, path, parent } = scope;
  const { custom, outputSchema } = agent;
  // A workflow's first step is its shape, and a loop's is a reply. Neither can go on from the other's steps.
  if (custom ? attempt.journal.find('reply', `${path}1`) : attempt.journal.find('value', path))
    return Promise.reject(workflowChanged(agent.name));
  const task = asked.outputSchema || !outputSchema ? asked : { ...asked, outputSchema };
  const decided = parent ? [] : decidedSteps(scope);
  const work = custom ? customAgent(scope, task, custom, runAgent) : reactAgent(scope, task, runAgent);
  return decided.length > 0 ? reaching(decided, scope, work) : work;
};

function decidedSteps({ attempt }: Scope): string[] {
  const pauses = attempt.tenure.session.record.runs[0]?.pauses ?? [];
  return pauses.filter(({ decision, done }) => decision && !done).map(({ step }) => step);
}

/** A run that waits again, without having come to a call that was decided, would be continued for ever. */
async function reaching(
  decided: readonly string[],
  scope: Scope,
  work: ReturnType<RunAgent>,
): Promise<AgentOutput | undefined> {
  const { journal } = scope.attempt;
  const output = await work;
  if (output || decided.every((step) => journal.find('result', step))) return output;
  await journal.flush();
  if (decidedSteps(scope).some((step) => decided.includes(step))) throw workflowChanged(scope.agent.name);
  return undefined;
}
