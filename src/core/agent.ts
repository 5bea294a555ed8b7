import type { Embedder, Model } from './model.js';
import type { Caller, Tool } from './tool.js';
import type { AgentOutput, OutputSchema, ReplyFunction } from './turn.js';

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
  /** Agents that call agents, below this one. */
  readonly maxDepth: number;
  /** How often an answer that does not match its schema is asked for again. */
  readonly outputRetries: number;
}

/** One wording of an agent's instructions, with its share of new sessions. */
export interface InstructionsVersion {
  readonly name: string;
  readonly weight: number;
  readonly instructions: string;
}

/** Takes over when the model before it gives an invalid answer, or one for which `when` holds. */
export interface Tier {
  readonly model: Model;
  readonly when?: (output: AgentOutput) => boolean;
}

export interface Agents {
  /** Without a name, the default one. */
  find(name?: string): RunnableAgent | undefined;
  embedder(model: string): Embedder | undefined;
}

/** An agent as the runtime sees it, whether it came from a class or from the configuration. */
export interface RunnableAgent {
  readonly name: string;
  readonly description: string;
  /** Callers can neither see nor ask it. */
  readonly internal: boolean;
  /** False keeps what it reads and says out of monitor files and spans. */
  readonly tracing: boolean;
  readonly instructions: string;
  readonly model: Model;
  /** The same array until the tools change. */
  readonly tools: readonly Tool[];
  /** A source of its tools has not answered since start-up. */
  readonly lacksTools?: boolean;
  /** Called with the message as their `query`, before the first step. */
  readonly briefing?: readonly Tool[];
  /** Like a tool's `checkCaller`, for the sources of its tools. It holds while a source is down. */
  checkCaller?(caller: Caller): void;
  readonly limits: Limits;
  readonly fallbackReply?: string;
  /** Offers the model the built-in `ask_user` tool. */
  readonly askUser: boolean;
  /** What happens after `maxToolErrors`. */
  readonly onToolErrors: 'fail' | 'ask_user';
  /** When there are any, a session gets one of them in place of `instructions`. */
  readonly versions: readonly InstructionsVersion[];
  readonly tiers: readonly Tier[];
  readonly outputSchema?: OutputSchema;
  /** What becomes of old turns when the context window fills. */
  readonly memory: 'summarize' | 'trim';
  /** Agents that its model may call as tools. */
  readonly delegates: readonly string[];
  /** Takes the place of the loop, in a workflow or an agent of the user's own. */
  readonly custom?: {
    readonly reply: ReplyFunction;
    /** A run that began under another shape is not continued. */
    readonly shape: string;
    /** The agents that it is known to ask. */
    readonly asks: readonly string[];
  };
}
