import { collectDefaultMetrics, Counter, exponentialBuckets, Histogram, Registry } from 'prom-client';
import type { ErrorName } from '../core/errors.js';
import { type EndSpan, Span, type SpanOutcome, type Tracer } from '../core/tracing.js';
import type { Vitals } from '../resilience/vitals.js';
import { type DestinationName, destinationNames } from './destination.js';
import { gaugesOf } from './gauges.js';
import { isMeasured } from './measured.js';

export const maxToolLabels = 500;
const prefix = 'agent_gateway_';
/** From 5 ms to 11 minutes. */
const buckets = exponentialBuckets(0.005, 2, 18);
const ignore = (): void => undefined;

let processMetrics: Registry | undefined;

/** Node's own figures. They take timers that never stop, so they start with the first scrape, once in a process. */
function ofProcess(): Registry {
  if (!processMetrics) collectDefaultMetrics({ register: (processMetrics = new Registry()) });
  return processMetrics;
}

/** Every label's value is a name from the configuration or from a fixed list, never something that a caller sent. */
export class Metrics implements Tracer {
  private readonly registry = new Registry();
  private readonly runs = this.seconds('run_duration', 'Runs, until they end or wait for a person.', 'agent', 'status');
  private readonly stages = this.seconds('stage_duration', 'Sub-agents and stages of workflows.', 'agent', 'status');
  private readonly models = this.seconds('model_duration', 'Model calls, with retries.', 'model', 'task', 'status');
  private readonly firstTokens = this.seconds('model_first_token', 'Until a streamed reply begins.', 'model');
  private readonly tools = this.seconds('tool_duration', 'Tool calls.', 'tool', 'status');
  private readonly searches = this.seconds('retrieval_duration', "Agents' searches of knowledge.", 'base', 'status');
  private readonly tokens = this.counter('tokens', 'Tokens of model calls.', 'agent', 'model', 'direction');
  private readonly cost = this.counter('cost', "In the currency of the models' prices.", 'agent', 'model');
  private readonly errors = this.counter('error_replies', 'HTTP requests that were answered with an error.', 'error');
  private readonly unknownWrites = this.counter('unknown_writes', 'Writes that may or may not have taken effect.');
  private readonly drops = this.counter('telemetry_dropped', 'Spans and records that were lost.', 'destination');
  /** A tool source can make up new names for ever. */
  private readonly toolNames = new Set<string>();

  constructor() {
    for (const destination of destinationNames) this.drops.inc({ destination }, 0);
  }

  start(span: Span): EndSpan {
    if (!isMeasured(span)) return ignore;
    const started = performance.now();
    return (outcome) => this.record(span, outcome, (performance.now() - started) / 1000);
  }

  refused(error: ErrorName): void {
    this.errors.inc({ error });
  }

  dropped(destination: DestinationName, records: number): void {
    this.drops.inc({ destination }, records);
  }

  /** In Prometheus's text format. */
  read(vitals: Vitals): Promise<string> {
    return Registry.merge([this.registry, gaugesOf(vitals), ofProcess()]).metrics();
  }

  private record({ operation, scope: { agent }, parent }: Span, outcome: SpanOutcome, seconds: number): void {
    const { error, status = 'error', usage, firstTokenMs, unknownWrites } = outcome;
    if (operation.kind === 'agent') {
      const kind = parent instanceof Span ? this.stages : this.runs;
      kind.observe({ agent, status: error && status === 'completed' ? 'degraded' : status }, seconds);
      if (unknownWrites) this.unknownWrites.inc(unknownWrites);
    } else if (operation.kind === 'tool') {
      if (this.toolNames.size < maxToolLabels) this.toolNames.add(operation.tool);
      this.tools.observe({ tool: this.toolNames.has(operation.tool) ? operation.tool : '(other)', status }, seconds);
    } else if (operation.kind === 'retrieval' && parent instanceof Span) {
      // One without a parent is a document being indexed, which may take minutes.
      this.searches.observe({ base: operation.base, status: error ?? 'ok' }, seconds);
    } else if (operation.kind === 'model') {
      const { model, task = 'chat' } = operation;
      this.models.observe({ model, task, status: error ?? 'ok' }, seconds);
      if (firstTokenMs !== undefined) this.firstTokens.observe({ model }, firstTokenMs / 1000);
      if (!usage) return;
      this.tokens.inc({ agent, model, direction: 'input' }, usage.inputTokens);
      this.tokens.inc({ agent, model, direction: 'output' }, usage.outputTokens);
      if (usage.cost) this.cost.inc({ agent, model }, usage.cost);
    }
  }

  private seconds<Label extends string>(name: string, help: string, ...labelNames: Label[]): Histogram<Label> {
    return new Histogram({ name: `${prefix}${name}_seconds`, help, labelNames, buckets, registers: [this.registry] });
  }

  private counter<Label extends string>(name: string, help: string, ...labelNames: Label[]): Counter<Label> {
    return new Counter({ name: `${prefix}${name}_total`, help, labelNames, registers: [this.registry] });
  }
}
