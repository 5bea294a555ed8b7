import { hash } from 'node:crypto';
import { randomHex } from '../core/random.js';
import { sessionKeyLength } from '../store/store.js';

const runIdLength = sessionKeyLength + 12;
const runIdPattern = new RegExp(`^[0-9a-f]{${runIdLength}}$`);

/** Parts are joined as JSON, so that no two lists of texts give the same digest. */
export function digest(parts: readonly (string | undefined)[], length = sessionKeyLength): string {
  return hash('sha256', JSON.stringify(parts)).slice(0, length);
}

export function sessionKey(tenant: string, sessionId: string): string {
  return digest([tenant, sessionId]);
}

/** A run's id starts with its session's key, so it is found without a look-up, on any shard. */
export function newRunId(key: string): string {
  return key + randomHex(runIdLength - sessionKeyLength);
}

export function isRunId(id: string): boolean {
  return runIdPattern.test(id);
}

export function keyOf(id: string): string {
  return id.slice(0, sessionKeyLength);
}

/** Names the nth of something that a run has: an approval, or an attempt that a job is to make. */
export function numberedId(runId: string, index: number): string {
  return `${runId}-${index}`;
}

export function readNumberedId(id: string): { runId: string; index: number } | undefined {
  const [, runId = '', index] = /^(\w+)-(0|[1-9]\d{0,8})$/.exec(id) ?? [];
  return isRunId(runId) ? { runId, index: Number(index) } : undefined;
}
