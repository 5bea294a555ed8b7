import type { RunAgent } from '../scope.js';
import { customAgent } from './custom-agent.js';
import { reactAgent } from './react-agent.js';

/** Runs any agent on its run's journal. Calling it again with that journal continues where it was. */
export const runAgent: RunAgent = (scope, asked) => {
  const { custom, outputSchema } = scope.agent;
  const task = asked.outputSchema || !outputSchema ? asked : { ...asked, outputSchema };
  return custom ? customAgent(scope, task, custom, runAgent) : reactAgent(scope, task, runAgent);
};
