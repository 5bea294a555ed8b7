import { type ErrorName, GatewayError } from '../../core/errors.js';
import type { RunState } from '../session/session.js';
import { runView, type RunView } from '../views/run.js';

/** An error that comes with its run, so that the caller sees which tools ran or what is pending. */
export class RunError extends GatewayError {
  readonly run: RunView;

  constructor(error: ErrorName, message: string, state: RunState, retryAfterMs = state.run.error?.retryAfterMs) {
    super(error, message, { retryAfterMs });
    this.run = runView(state);
  }
}

/** The reply to whoever asked for the run. Throws when it failed or was cancelled. */
export function replyOf(state: RunState): RunView {
  const { error } = state.run;
  if (error) throw new RunError(error.name, error.message, state);
  return runView(state);
}
