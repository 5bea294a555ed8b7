import type { Tool } from '../core/tool.js';

/** What a class marked with `@Agent` provides. It is read once, at start-up. */
export interface AgentDefinition {
  readonly instructions: string;
  /** Shown to callers. */
  readonly description?: string;
  /** The name of a model in gateway.yaml or of a `@ModelProvider()`. The default is the first model. */
  readonly model?: string;
  /** Tools made with `defineTool`, and names of tools in gateway.yaml. */
  readonly tools?: readonly (Tool | string)[];
  /** Model calls in one run. The default is 10. */
  readonly maxSteps?: number;
  /** Running time, such as `90s`. The default is 60s. */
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
}

export interface DiscoveredAgent {
  readonly name: string;
  readonly definition: AgentDefinition;
  readonly className: string;
}
