import type { Attachment } from './media.js';
import type { ToolStatus } from './messages.js';
import type { Arguments, Caller, Tool } from './tool.js';

/** A JSON Schema of an object. */
export type OutputSchema = Readonly<Record<string, unknown>>;

/** What an agent, or a stage of one, comes back with. */
export interface AgentOutput {
  readonly content: string;
  readonly structured?: Readonly<Record<string, unknown>>;
  /** For later stages, such as a confidence. */
  readonly metadata?: Readonly<Record<string, unknown>>;
  /** Why a workflow ended where it did. */
  readonly stopReason?: string;
  /** The stage chose not to run. */
  readonly skipped?: boolean;
}

export interface AskOptions {
  /** Takes the place of the agent's own. */
  readonly outputSchema?: OutputSchema;
  /** False keeps the session's earlier turns from the agent. */
  readonly history?: boolean;
  /** Recorded on the message. */
  readonly metadata?: Readonly<Record<string, unknown>>;
}

export interface CallOptions {
  /** Any status but `ok` throws. A retry of the run then calls again, unless a write had started or was denied. */
  readonly required?: boolean;
}

export interface CallResult {
  readonly status: ToolStatus;
  readonly text: string;
}

export type ReplyFunction = (turn: Turn) => Promise<AgentOutput | string> | AgentOutput | string;

/**
 * What an agent with its own `reply()` works through. After a pause or a crash, `reply()` is called again from its
 * beginning, and each step that had finished gives its recorded outcome. So a step needs a name that is the same every
 * time, and whatever has an effect or can differ between two calls belongs in a step.
 * A step that waits for a person never settles: the run is continued by a later call of `reply()`.
 */
export interface Turn {
  readonly input: string;
  /** What came with the input. Every stage is shown them, and tools read them by their ids. */
  readonly attachments: readonly Attachment[];
  /** What the answer's `structured` has to match, if anything. */
  readonly outputSchema?: OutputSchema;
  readonly caller: Caller;
  readonly signal: AbortSignal;
  /** Asks another agent. */
  ask(name: string, agent: string, input: string, options?: AskOptions): Promise<AgentOutput>;
  /** Asks this agent's model, without tools. */
  generate(name: string, instructions: string, input: string, options?: AskOptions): Promise<AgentOutput>;
  /** Calls a tool, or one of this agent's by its name, with every safeguard that a model's call has. */
  call(name: string, tool: Tool | string, args: Arguments, options?: CallOptions): Promise<CallResult>;
  /** Runs a function as a stage of its own, with its own names for steps. */
  stage(name: string, reply: ReplyFunction, options?: AskOptions): Promise<AgentOutput>;
  /** Records a JSON value, such as the time or a choice. After a crash, `work` may run again. It starts no step. */
  step<Value>(name: string, work: () => Promise<Value> | Value): Promise<Value>;
  /** One vector for each text, from the embedding model of that name. It is no step by itself. */
  embed(model: string, texts: readonly string[]): Promise<Float32Array[]>;
}
