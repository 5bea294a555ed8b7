import { setMaxListeners } from 'node:events';
import type { RunnableAgent } from '../../core/agent.js';
import { GatewayError } from '../../core/errors.js';
import type { Scope } from './scope.js';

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

type Time = Pick<Scope, 'signal' | 'deadline'>;

/** A part of an agent's time. Its signal also aborts with the whole, until it is released. */
export function timeWithin(
  whole: Time,
  agent: RunnableAgent,
  timeoutMs = agent.limits.timeoutMs,
): Time & { release: () => void } {
  whole.signal.throwIfAborted();
  const controller = new AbortController();
  const abort = (): void => controller.abort(whole.signal.reason);
  whole.signal.addEventListener('abort', abort);
  const stopTimer = limitTime(controller, agent, timeoutMs);
  const release = (): void => {
    stopTimer();
    whole.signal.removeEventListener('abort', abort);
  };
  return { signal: controller.signal, deadline: Math.min(whole.deadline, Date.now() + timeoutMs), release };
}
