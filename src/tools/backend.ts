import { createHash } from 'node:crypto';
import type { Arguments, Caller, ToolContext } from '../core/tool.js';

export interface BackendReply {
  readonly value: unknown;
  /** The value only names an attachment, so `error_when` has nothing to judge. */
  readonly isFile?: boolean;
  /** What `error_when` sees, where that is not the value. */
  readonly data?: unknown;
  /** The HTTP status, where there is one. */
  readonly status?: number;
}

/** Where the calls of a configured tool go. Validation, bound arguments and conditions are the same for all. */
export interface Backend {
  readonly target: string;
  checkCaller?(caller: Caller): void;
  /** Throws a `ToolError` when the arguments cannot be sent, so that nobody is asked to approve them. */
  checkArguments?(args: Arguments): void;
  call(args: Arguments, context: ToolContext): Promise<BackendReply>;
}

/** Identifies a text that may hold a secret, such as an address with its query, without showing it. */
export function fingerprint(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}
