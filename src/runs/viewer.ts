import { GatewayError } from '../core/errors.js';
import type { SessionRecord } from './session/record.js';

/** Whose sessions a request may see: one user's, or without a user, the whole tenant's. */
export interface Viewer {
  readonly tenant: string;
  readonly userId?: string;
}

export function canSee({ tenant, userId }: Viewer, record: SessionRecord): boolean {
  return record.id !== '' && record.tenant === tenant && (userId === undefined || record.userId === userId);
}

export function sessionNotFound(): GatewayError {
  return new GatewayError('session_not_found', 'No such session. It may have expired or been deleted.');
}

export function runNotFound(): GatewayError {
  return new GatewayError('run_not_found', 'No such run. It may have expired or been deleted with its session.');
}
