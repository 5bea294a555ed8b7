import type { SessionMedia } from './media.js';
import type { Span } from './tracing.js';

export type Arguments = Record<string, unknown>;

/** What repeating a call does: nothing (`read`), nothing new (`idempotent`), or harm (`write`). */
export type Effect = 'read' | 'idempotent' | 'write';

/** The `status` of a result that asks for more before the work can be done. */
export const inputRequired = 'input_required';

/** What the model is told about a tool. */
export interface ToolSpec {
  readonly name: string;
  readonly description: string;
  /** A JSON Schema of an object. */
  readonly parameters: Readonly<Record<string, unknown>>;
}

/** Who asked. These values come from the request, so the model cannot choose them. */
export interface Caller {
  readonly tenant: string;
  readonly userId?: string;
  readonly sessionId: string;
  readonly timeZone?: string;
  /** True in an evaluation or a re-run. Code with effects outside a write tool has to heed it. */
  readonly rehearsal?: boolean;
  readonly metadata?: Readonly<Record<string, unknown>>;
}

/** A session's variables. What a call sets is stored together with its result, and only if it succeeds. */
export interface SessionState {
  all(): Readonly<Record<string, unknown>>;
  get(name: string): unknown;
  /** `null` or `undefined` removes the variable. */
  set(name: string, value: unknown): void;
}

export interface ToolContext extends Caller {
  readonly state: SessionState;
  readonly media: SessionMedia;
  readonly agent: string;
  readonly runId: string;
  /** What the model said or thought when it made the call. */
  readonly reasoning: string;
  /** The same whenever this call is repeated. */
  readonly idempotencyKey: string;
  readonly traceId: string;
  /** W3C trace headers, to pass on to whatever the tool calls. */
  readonly traceHeaders: Readonly<Record<string, string>>;
  /** The call's own, as the parent of any that the tool opens. */
  readonly span?: Span;
  /** Aborts at the tool's time-out. For a `read`, also when the run stops. */
  readonly signal: AbortSignal;
}

export interface Tool extends ToolSpec {
  readonly effect: Effect;
  readonly timeoutMs: number;
  /** Identifies where a call lands, without secrets. An approval given for another target does not hold. */
  readonly target: string;
  /**
   * It works on what is kept about the user, so it is offered only when there is one. For that to be erasable, its
   * arguments stay out of the audit trail, and a run that stops waits for a change in flight.
   */
  readonly personal?: boolean;
  /** Throws a `GatewayError` when the request lacks a value that this tool takes from the caller. */
  checkCaller(caller: Caller): void;
  /** Parses and validates the model's arguments and adds the bound ones, as JSON data. Throws a `ToolError`. */
  prepare(text: string, caller: Caller): Arguments;
  needsApproval(args: Arguments, caller: Caller): boolean;
  run(args: Arguments, context: ToolContext): Promise<unknown>;
}

/** A failure whose message the model may read. The message of any other error goes only to the log. */
export class ToolError extends Error {
  override readonly name = 'ToolError';
  /** The call may have taken effect all the same. */
  readonly outcomeUnknown: boolean;

  constructor(message: string, options: ErrorOptions & { outcomeUnknown?: boolean } = {}) {
    super(message, options);
    this.outcomeUnknown = options.outcomeUnknown ?? false;
  }
}
