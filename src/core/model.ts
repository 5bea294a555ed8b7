import type { Delta } from './events.js';
import type { Accepts } from './media.js';
import type { Block, Message } from './messages.js';
import type { ToolSpec } from './tool.js';
import type { Span } from './tracing.js';
import type { OutputSchema } from './turn.js';
import type { Usage } from './usage.js';

/** By OpenAI's names, such as `temperature` and `stop`. */
export type Sampling = Readonly<Record<string, unknown>>;

export type Audience = Pick<Model, 'name' | 'accepts'>;

/** Puts what one model takes in the place of the messages' attachments. */
export type Present = (messages: readonly Message[], audience: Audience) => Promise<readonly Message[]>;

export interface ModelRequest {
  readonly instructions: string;
  /** Oldest first, starting with a user message. Every tool call is followed by its result. */
  readonly messages: readonly Message[];
  /** The same array for as long as the agent's tools stay the same, so its rendering may be cached. */
  readonly tools: readonly ToolSpec[];
  readonly maxOutputTokens?: number;
  /** What the caller asked for. It takes the place of the model's own settings. */
  readonly sampling?: Sampling;
  /** The instructions already ask for it. A model that can enforce it should. */
  readonly outputSchema?: OutputSchema;
  /** Only when the run has attachments. The gateway applies it before a model gets the request. */
  readonly present?: Present;
  /** When it aborts, stop all I/O and throw its reason. */
  readonly signal: AbortSignal;
  /** When the run's time is up, in epoch milliseconds. */
  readonly deadline: number;
  /** The run has had a reply or a result, so this call goes ahead of those of new runs. */
  readonly underWay?: boolean;
  /** Present only when someone listens. */
  readonly emit?: (delta: Delta) => void;
  /** The parent of any span that the call opens. */
  readonly span: Span;
}

export interface ModelReply {
  /** Thinking, text and tool calls. */
  readonly blocks: readonly Block[];
  readonly finish: 'stop' | 'length' | 'filter';
  readonly usage: Usage;
  /** The configured name of the model that answered. */
  readonly model: string;
}

/** The port to a language model. Failures are `GatewayError`s. */
export interface Model {
  readonly name: string;
  /** In tokens. For a chain of models, the largest. */
  readonly contextWindow: number;
  /** Absent: only text. For a chain of models, what the first takes. */
  readonly accepts?: Accepts;
  generate(request: ModelRequest): Promise<ModelReply>;
}

export interface EmbedOptions {
  readonly signal: AbortSignal;
  /** Without one, the call is not traced and counts against no caller's budget. */
  readonly span?: Span;
  /** In epoch milliseconds. An upstream that has not answered by then has failed, which its breaker counts. */
  readonly deadline?: number;
  /** Told of each batch, also when a later one fails. */
  readonly onUsage?: (usage: Usage) => void;
}

/** The port to an embedding model. Failures are `GatewayError`s. */
export interface Embedder {
  /** One vector of length 1 for each text, so that a dot product is their similarity. */
  embed(texts: readonly string[], options: EmbedOptions): Promise<Float32Array[]>;
}

/** The port to a rerank model. Failures are `GatewayError`s. */
export interface Reranker {
  /** One score for each text, in their order. Higher is better. */
  rerank(query: string, texts: readonly string[], options: EmbedOptions): Promise<number[]>;
}
