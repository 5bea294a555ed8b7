import { setMaxListeners } from 'node:events';
import type { RunnableAgent } from '../../core/agent.js';
import { GatewayError } from '../../core/errors.js';

/** Aborts when the agent's time is up. Returns the function that calls that off. */
export function limitTime(
  controller: AbortController,
  { name, limits }: RunnableAgent,
  remainingMs: number,
): () => void {
  // Every parallel call listens, and takes its listener away again.
  setMaxListeners(0, controller.signal);
  const timer = setTimeout(() => {
    const message = `${name} took longer than its timeout of ${limits.timeoutMs} ms. The same request continues the run.`;
    controller.abort(new GatewayError('run_timeout', message));
  }, remainingMs);
  return () => clearTimeout(timer);
}
