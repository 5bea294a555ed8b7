import type { Message } from './messages.js';
import { randomHex } from './random.js';
import type { Usage } from './usage.js';

/** A place in a W3C trace. `spanId` is absent when the trace starts here. */
export interface TraceContext {
  readonly traceId: string;
  readonly spanId?: string;
  readonly sampled: boolean;
  readonly state?: string;
}

/** The run that a span belongs to. */
export interface SpanScope {
  readonly tenant: string;
  readonly userId?: string;
  readonly sessionId: string;
  readonly runId: string;
  readonly agent: string;
  /** Of an evaluation, its judge or a re-run. */
  readonly rehearsal?: boolean;
}

export type Operation = Work & {
  /** False keeps its content, and that of everything below it, from every tracer. */
  readonly tracing?: boolean;
};

type Work =
  | { readonly kind: 'agent' }
  /** One upstream's call, with its retries. `model` is the upstream's name for it. */
  | {
      readonly kind: 'model';
      readonly model: string;
      readonly provider: string;
      readonly server?: URL;
      /** The default is `chat`. */ readonly task?: 'embeddings' | 'rerank';
    }
  /** Turning messages into an upstream's request. */
  | { readonly kind: 'format'; readonly model: string }
  | { readonly kind: 'tool'; readonly tool: string; readonly callId: string }
  | { readonly kind: 'retrieval'; readonly base: string; readonly topK?: number };

/** How an operation ended. It holds no text of prompts, answers, arguments or results. */
export interface SpanOutcome {
  /** A stable name for the failure, never its message. */
  readonly error?: string;
  /** A run's or a tool call's status, or a model's finish reason. */
  readonly status?: string;
  readonly usage?: Usage;
  readonly responseModel?: string;
  readonly firstTokenMs?: number;
  /** Of a run that has ended: its writes that may or may not have taken effect. */
  readonly unknownWrites?: number;
}

/** What went into an agent or a model and what came out, or a tool's arguments and result. */
export type SpanContent =
  | { readonly instructions?: string; readonly input: readonly Message[]; readonly output?: Pick<Message, 'blocks'> }
  | { readonly arguments: Record<string, unknown>; readonly result: string };

export type EndSpan = (outcome: SpanOutcome, content?: SpanContent) => void;

/** Observes operations. Any number of tracers can be installed; all see the same spans. */
export interface Tracer {
  /** Called when an operation starts. The function that it returns is called when the operation ends. */
  start(span: Span): EndSpan;
  /** Only a tracer that says so is given content, and then masked. */
  readonly readsContent?: boolean;
  /** Whether to record a run that continues this context. Tools get the decision in their `traceparent`. */
  samples?(caller: TraceContext): boolean;
}

export class Span implements TraceContext {
  readonly traceId: string;
  readonly spanId = randomHex(16);
  readonly sampled: boolean;
  readonly state?: string;
  readonly confidential: boolean;
  readonly end: EndSpan;

  constructor(
    private readonly tracer: Tracer,
    readonly scope: SpanScope,
    readonly operation: Operation,
    readonly parent: TraceContext,
  ) {
    this.traceId = parent.traceId;
    this.sampled = parent instanceof Span ? parent.sampled : (tracer.samples?.(parent) ?? parent.sampled);
    this.state = parent.state;
    this.confidential = operation.tracing === false || (parent instanceof Span && parent.confidential);
    this.end = tracer.start(this);
  }

  child(operation: Operation, scope = this.scope): Span {
    return new Span(this.tracer, scope, operation, this);
  }

  get headers(): Record<string, string> {
    const traceparent = `00-${this.traceId}-${this.spanId}-${this.sampled ? '01' : '00'}`;
    return this.state ? { traceparent, tracestate: this.state } : { traceparent };
  }
}
