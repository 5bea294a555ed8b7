import type { AgentOptionsInput } from '../config/agent-schema.js';
import type { Retriever } from '../core/knowledge.js';
import type { Tool } from '../core/tool.js';
import type { AgentOutput, OutputSchema, ReplyFunction } from '../core/turn.js';
import type { Rounds } from '../workflows/debate.js';
import type { NodeVariables } from '../workflows/node.js';
import type { NodeFunction } from '../workflows/node-kinds.js';

/** CEL, or a function of the same variables. */
type Expression<Variables> = string | ((variables: Variables) => unknown);

export interface NodeDefinition {
  readonly agent?: string;
  readonly tool?: string;
  readonly function?: NodeFunction;
  readonly needs?: readonly string[];
  readonly when?: Expression<NodeVariables>;
  readonly input?: Expression<NodeVariables> | Readonly<Record<string, Expression<NodeVariables>>>;
  readonly for_each?: Expression<NodeVariables>;
  readonly concurrency?: number;
  readonly on_error?: 'fail' | 'continue' | 'skip';
  readonly history?: boolean;
}

export interface DebateDefinition {
  readonly agents: readonly string[];
  readonly judge?: string;
  readonly max_rounds?: number;
  readonly done_signal?: string;
  readonly convergence?: {
    readonly threshold?: number;
    readonly embedding?: string;
    readonly function?: (rounds: Rounds) => Promise<boolean> | boolean;
  };
}

/** What a class marked with `@Agent` provides. It is read once, at start-up. */
export interface AgentDefinition {
  /** Text, or layers of it, stable parts first. A workflow, or an agent with `reply()`, has none. */
  readonly instructions?: string | readonly (string | { readonly file: string })[];
  /** By name, wordings that follow the instructions. Each session gets one, by weight. */
  readonly versions?: AgentOptionsInput['versions'];
  /** Shown to callers. */
  readonly description?: string;
  /** The name of a model in gateway.yaml or of a `@ModelProvider()`. The default is the first model. */
  readonly model?: string;
  /** Tools made with `defineTool`, and names of tools in gateway.yaml or of other agents. */
  readonly tools?: readonly (Tool | string)[];
  /** Knowledge bases by name, or as in gateway.yaml with `top_k`, `filter` and `bind`. */
  readonly knowledge?: readonly NonNullable<AgentOptionsInput['knowledge']>[number][];
  /** Whether the model searches them, gets passages before its first step, or both. The default is `tool`. */
  readonly retrieval?: 'tool' | 'prefetch' | 'both';
  /** Lets it remember facts about a user from one session to the next. */
  readonly longTermMemory?: boolean;
  /** Model calls in one run. The default is 10. */
  readonly maxSteps?: number;
  /** Running time, such as `90s`. The default is 60s, and 10m for a workflow. */
  readonly timeout?: string;
  /** Of one model call. */
  readonly maxOutputTokens?: number;
  /** Input and output tokens of one run. */
  readonly maxTokens?: number;
  /** Of one run, in the currency of the model's `price`. */
  readonly maxCost?: number;
  /** Steps in a row in which every tool call may fail. The default is 3. */
  readonly maxToolErrors?: number;
  /** A longer result is cut. The default is 1 MB. */
  readonly maxToolResultBytes?: number;
  /** The answer when no model can be reached. */
  readonly fallbackReply?: string;
  /** Callers can neither see nor ask it. */
  readonly internal?: boolean;
  /** Offers the model the built-in `ask_user` tool. */
  readonly askUser?: boolean;
  /** What happens after `maxToolErrors`. The default is `fail`. */
  readonly onToolErrors?: 'fail' | 'ask_user';
  /** A JSON Schema that the answer must match. */
  readonly outputSchema?: OutputSchema;
  /** How often an answer that does not match is asked for again. The default is 2. */
  readonly outputRetries?: number;
  /** Stronger models, for when an answer is invalid or meets a condition. */
  readonly escalate?: readonly { readonly to: string; readonly when?: Expression<{ readonly output: AgentOutput }> }[];
  /** What becomes of old turns when the context window fills. The default is `summarize`. */
  readonly memory?: 'summarize' | 'trim';
  /** Levels of agents below this one. The default is 4. */
  readonly maxDepth?: number;
  /** The workflows, as in gateway.yaml. A function can stand for any expression or module. */
  readonly pipeline?: readonly string[];
  readonly graph?: Readonly<Record<string, NodeDefinition>>;
  readonly debate?: DebateDefinition;
  readonly stopWhen?: Expression<NodeVariables>;
  /** Takes the place of the loop. */
  readonly reply?: ReplyFunction;
  /** Change it with the steps of `reply()`, so that runs which began under the old ones are not continued. */
  readonly revision?: string | number;
}

export interface DiscoveredAgent {
  readonly name: string;
  readonly definition: AgentDefinition;
  readonly className: string;
}

/** What a class marked with `@RetrieverProvider` provides. Its `search` has to honour the tenant and the filter. */
export interface RetrieverDefinition extends Retriever {
  /** Tells the model what can be found. */
  readonly description?: string;
  /** The default is 5. */
  readonly topK?: number;
  /** Such as `2s`. The default is 10s. */
  readonly timeout?: string;
}

export interface DiscoveredRetriever {
  readonly name: string;
  readonly retriever: Retriever & { readonly description?: string };
  readonly className: string;
}
