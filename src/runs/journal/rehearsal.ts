import { isObject } from '../../core/json.js';
import type { AttachmentBlock, Message, ToolStatus } from '../../core/messages.js';
import type { Arguments } from '../../core/tool.js';
import type { SessionRecord } from '../session/record.js';

/** Where a rehearsed call's result came from. */
export type Provenance = 'live' | 'recorded' | 'canned' | 'simulated' | 'missing';

export interface ScriptedResult {
  readonly tool: string;
  /** As the model gives them. A recording needs all of them; a canned result is for any call that has these. */
  readonly arguments: Arguments;
  /** Of a recorded look-up, which no reply asked for. */
  readonly step?: string;
  readonly result: Pick<SessionRecord, 'state'> & {
    readonly status: ToolStatus;
    readonly text: string;
    readonly cites?: true;
    readonly attachments?: readonly AttachmentBlock[];
  };
}

/** It is stored with the run's question, so it holds for every attempt at the run, on any replica. */
export interface Rehearsal extends Pick<SessionRecord, 'state' | 'versions'> {
  readonly kind: 'recorded' | 'canned';
  readonly script: readonly ScriptedResult[];
  /** The tools that really run when the script has no result. */
  readonly live: 'none' | 'reads' | 'all';
  /** Takes the place of the session's earlier turns. */
  readonly earlier?: readonly Message[];
}

/** Whether `actual` has all that `part` says. An object may have more fields, but a list no more items. */
export function includes(actual: unknown, part: unknown): boolean {
  if (Array.isArray(part)) {
    return Array.isArray(actual) && actual.length === part.length && part.every((one, at) => includes(actual[at], one));
  }
  if (!isObject(part)) return actual === part;
  return (
    isObject(actual) &&
    Object.entries(part).every(([name, value]) => includes(Object.hasOwn(actual, name) ? actual[name] : null, value))
  );
}
