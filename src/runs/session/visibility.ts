import { mayUse, type Viewer } from '../../access/principal.js';
import { GatewayError } from '../../core/errors.js';
import type { Run, SessionRecord } from './record.js';

export type { Viewer };

function owns({ tenant, userId, noRehearsals }: Viewer, record: SessionRecord): boolean {
  if (record.rehearsal && noRehearsals) return false;
  return record.id !== '' && record.tenant === tenant && (userId === undefined || record.userId === userId);
}

/** A session's turns share their memory, so it is open only to those who may use every agent that has had one. */
export function canSee(viewer: Viewer, record: SessionRecord): boolean {
  return owns(viewer, record) && mayUseAll(viewer, record);
}

export function mayUseAll(viewer: Pick<Viewer, 'agents'>, { agents = [] }: SessionRecord): boolean {
  return agents.every((agent) => mayUse(viewer, agent));
}

export function canSeeRun(viewer: Viewer, { record, run }: { record: SessionRecord; run: Run }): boolean {
  return owns(viewer, record) && mayUse(viewer, run.agent);
}

export function sessionNotFound(): GatewayError {
  return new GatewayError('session_not_found', 'No such session. It may have expired or been deleted.');
}

export function runNotFound(): GatewayError {
  return new GatewayError('run_not_found', 'No such run. It may have expired or been deleted with its session.');
}
