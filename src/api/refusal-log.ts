import type { GatewayError } from '../core/errors.js';
import type { Logger } from '../core/logger.js';
import { RunError } from '../runs/asking/run-error.js';

/** The messages of any other status can quote the request. */
const quotable = [401, 403, 429, 503];

/** The log's line for an error that a caller is given, in any protocol. A run that failed has its own. */
export function logRefusal(logger: Logger, what: 'request' | 'task', error: GatewayError, about: object): void {
  if (error instanceof RunError) return;
  const { status, message } = error;
  const fields = { ...about, status, error: error.error, reason: quotable.includes(status) ? message : undefined };
  if (status === 500) logger.error({ ...fields, err: error }, `${what} failed`);
  else if (error.error === 'auth_unavailable') logger.warn({ ...fields, err: error }, 'no JWKS');
  // A refused task stays in the dead-letter queue until someone looks.
  else logger[what === 'task' ? 'warn' : 'info'](fields, `${what} refused`);
}
