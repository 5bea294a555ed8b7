import { PassingMap } from '../core/passing-map.js';
import { type EndSpan, Span, type SpanOutcome, type Tracer } from '../core/tracing.js';
import { isMeasured } from '../observability/measured.js';

/** The upper bounds of a histogram's buckets. One more holds the rest. */
export const boundsMs = [5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000];

/** Where each sum stands in a row. The histogram comes last. */
export const column = { calls: 0, errors: 1, input: 2, output: 3, cost: 4, ms: 5, histogram: 6 } as const;

/** Where a run's time goes. While several are under way, the first of them counts. Also the columns of `spent`. */
export const activities = ['retrieval', 'model', 'tool', 'other'] as const;

export type Kind = 'run' | 'model' | 'embedding' | 'first_token' | 'tool' | 'retrieval' | 'spent';
export type Row = number[];
/** By agent, kind and name, with tabs between them. */
export type Rows = Record<string, Row>;
type Kinds = Map<string, Map<string, Row>>;

const ignore: EndSpan = () => undefined;
const other = activities.indexOf('other');

export function addRow(total: Row, more: readonly number[]): Row {
  for (const [position, amount] of more.entries()) total[position] = (total[position] ?? 0) + amount;
  return total;
}

function within<Value>(map: Map<string, Value>, key: string, make: () => Value): Value {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = make()));
  return value;
}

const rootOf = (span: Span): Span => (span.parent instanceof Span ? rootOf(span.parent) : span);
const newMap = <Value>(): Map<string, Value> => new Map();
const newRow = (): Row => Array<number>(column.histogram + boundsMs.length + 1).fill(0);
const increase = (row: Row, position: number, amount = 0): void => void (row[position] = (row[position] ?? 0) + amount);

/** One attempt at a run, whose time is shared out among the activities. */
class Attempt {
  readonly spent = activities.map(() => 0);
  private readonly open = [0, 0, 0, 1];

  constructor(
    readonly tenant: string,
    private since: number,
  ) {}

  change(activity: number, by: number, now: number): void {
    increase(this.spent, this.open.findIndex(Boolean), now - this.since);
    increase(this.open, activity, by);
    this.since = now;
  }
}

/** Adds up spans in memory, under the agent that was asked. Tokens count only at model calls, and so only once. */
export class Tally implements Tracer {
  private tenants = new Map<string, Map<string, Kinds>>();
  /** By the id of the run's span. */
  private readonly attempts = new PassingMap<string, Attempt>();

  start(span: Span): EndSpan {
    if (!isMeasured(span)) return ignore;
    const { operation } = span;
    const { kind } = operation;
    const root = rootOf(span);
    if (kind === 'agent') return span === root ? this.startRun(root) : ignore;
    const startedAt = performance.now();
    const attempt = this.attempts.get(root.spanId);
    const activity = activities.indexOf(kind);
    attempt?.change(activity, 1, startedAt);
    return (outcome) => {
      const now = performance.now();
      attempt?.change(activity, -1, now);
      if (kind !== 'model')
        return void this.count(root, kind, kind === 'tool' ? operation.tool : '', now - startedAt, outcome);
      const { usage, firstTokenMs } = outcome;
      const row = this.count(root, operation.task ? 'embedding' : kind, operation.model, now - startedAt, outcome);
      increase(row, column.input, usage?.inputTokens);
      increase(row, column.output, usage?.outputTokens);
      increase(row, column.cost, usage?.cost);
      if (firstTokenMs !== undefined) this.count(root, 'first_token', '', firstTokenMs, {});
    };
  }

  /** By tenant, how many runs are under way. */
  running(): [tenant: string, count: number][] {
    const counts = new Map<string, number>();
    for (const { tenant } of this.attempts.values()) counts.set(tenant, (counts.get(tenant) ?? 0) + 1);
    return [...counts];
  }

  /** By tenant, what was added since the last time. */
  *take(): Iterable<[tenant: string, rows: Rows]> {
    const { tenants } = this;
    this.tenants = new Map();
    for (const [tenant, agents] of tenants) {
      const rows: Rows = {};
      for (const [agent, kinds] of agents) {
        for (const [kind, names] of kinds) for (const [name, row] of names) rows[`${agent}\t${kind}\t${name}`] = row;
      }
      yield [tenant, rows];
    }
  }

  private startRun(root: Span): EndSpan {
    const startedAt = performance.now();
    const attempt = new Attempt(root.scope.tenant, startedAt);
    this.attempts.set(root.spanId, attempt);
    return (outcome) => {
      const now = performance.now();
      this.attempts.delete(root.spanId);
      attempt.change(other, 0, now);
      addRow(this.row(root, 'spent', ''), attempt.spent);
      // A run that waits, or was handed over, is counted when a later attempt ends it.
      const { status } = outcome;
      if (status === 'completed' || status === 'failed' || status === 'cancelled')
        this.count(root, 'run', '', now - startedAt, outcome);
    };
  }

  private count(root: Span, kind: Kind, name: string, ms: number, end: SpanOutcome): Row {
    const row = this.row(root, kind, name);
    let bucket = 0;
    while (ms > (boundsMs[bucket] ?? Infinity)) bucket++;
    increase(row, column.calls, 1);
    increase(row, column.ms, ms);
    increase(row, column.histogram + bucket, 1);
    if (end.error !== undefined && end.error !== 'run_cancelled') increase(row, column.errors, 1);
    return row;
  }

  private row({ scope: { tenant, agent } }: Span, kind: Kind, name: string): Row {
    const agents = within(this.tenants, tenant, newMap<Kinds>);
    const kinds = within(agents, agent, newMap<Map<string, Row>>);
    return within(within(kinds, kind, newMap<Row>), name, newRow);
  }
}
