import type { Arguments, Caller, ToolContext } from '../core/tool.js';

export interface BackendReply {
  readonly value: unknown;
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
