import type { Model } from './model.js';
import type { Tool } from './tool.js';

export interface Limits {
  /** Model calls in one run. */
  readonly maxSteps: number;
  /** Running time. Waiting for a turn or a person is not counted. */
  readonly timeoutMs: number;
  /** Of one model call. */
  readonly maxOutputTokens?: number;
  /** Input and output tokens of one run. */
  readonly maxTokens?: number;
  readonly maxCost?: number;
  /** Steps in a row in which every tool call failed. */
  readonly maxToolErrors: number;
  readonly maxToolResultBytes: number;
}

/** An agent as the runtime sees it, whether it came from a class or from the configuration. */
export interface RunnableAgent {
  readonly name: string;
  readonly description: string;
  /** Callers can neither see nor ask it. */
  readonly internal: boolean;
  readonly instructions: string;
  readonly model: Model;
  /** The same array until the tools change. */
  readonly tools: readonly Tool[];
  readonly limits: Limits;
  readonly fallbackReply?: string;
  /** Offers the model the built-in `ask_user` tool. */
  readonly askUser: boolean;
  /** What happens after `maxToolErrors`. */
  readonly onToolErrors: 'fail' | 'ask_user';
}
