import { addUsage, noUsage, type Usage } from '../core/usage.js';
import { usageView } from '../runs/views/stages.js';
import type { CaseView, ChangedCaseView, ComparisonView, EvaluationView, ReportView } from './views.js';

/** A case's result, with the figures that its view has no room for. */
export interface Result {
  readonly view: CaseView;
  readonly usage: Usage;
  readonly judgeUsage?: Usage;
  readonly calls: number;
  readonly succeeded: number;
}

const ratio = (part: number, whole: number): number | undefined => (whole > 0 ? part / whole : undefined);
const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

export function reportOf(results: readonly Result[], judge?: string): ReportView {
  const views = results.map(({ view }) => view);
  const passed = views.filter(({ status }) => status === 'passed').length;
  const latencies = views.flatMap(({ latency_ms: latency }) => latency ?? []).sort((one, other) => one - other);
  const calls = sum(results.map((result) => result.calls));
  const usage = results.map((result) => result.usage).reduce(addUsage, noUsage);
  const report = {
    passed,
    failed: views.length - passed,
    accuracy: ratio(passed, views.length),
    mean_latency_ms: ratio(sum(latencies), latencies.length),
    p95_latency_ms: latencies[Math.ceil(latencies.length * 0.95) - 1],
    tool_calls: calls,
    tool_success_rate: ratio(sum(results.map(({ succeeded }) => succeeded)), calls),
    input_tokens: usage.inputTokens,
    output_tokens: usage.outputTokens,
    cost: usage.cost,
  };
  if (judge === undefined) return report;
  const judged = views.flatMap(({ claims }) => claims ?? []);
  const unsupported = sum(views.map((view) => view.unsupported_claims?.length ?? 0));
  const hallucination = {
    method: 'model-judged',
    judge,
    rate: ratio(unsupported, sum(judged)),
    claims: sum(judged),
    unsupported_claims: unsupported,
    judged_cases: judged.length,
    unjudged_cases: views.filter((view) => view.claims === undefined && view.judge_error !== undefined).length,
  } as const;
  const judgeUsage = results.flatMap((result) => result.judgeUsage ?? []).reduce(addUsage, noUsage);
  return { ...report, hallucination, judge_usage: usageView(judgeUsage) };
}

const figures = [
  'accuracy',
  'mean_latency_ms',
  'p95_latency_ms',
  'tool_success_rate',
  'hallucination_rate',
  'input_tokens',
  'output_tokens',
  'cost',
] as const;

function figureOf(report: ReportView, figure: (typeof figures)[number]): number | undefined {
  return figure === 'hallucination_rate' ? report.hallucination?.rate : report[figure];
}

export interface Side {
  readonly view: EvaluationView;
  readonly cases: readonly CaseView[];
}

/** Pairs cases by their ids. */
export function compare(baseline: Side, candidate: Side): ComparisonView {
  const earlier = new Map(baseline.cases.map((one) => [one.id, one]));
  const pairs = candidate.cases.flatMap((one): ChangedCaseView[] => {
    const before = earlier.get(one.id);
    return before ? [{ id: one.id, baseline: before, candidate: one }] : [];
  });
  const changed = pairs.filter((pair) => pair.baseline.status !== pair.candidate.status);
  return {
    baseline: baseline.view,
    candidate: candidate.view,
    differences: figures.map((figure) => {
      const [before, after] = [baseline, candidate].map(({ view }) => figureOf(view.report, figure));
      const difference = before === undefined || after === undefined ? undefined : after - before;
      return { figure, baseline: before, candidate: after, difference };
    }),
    fixed: changed.filter((pair) => pair.candidate.status === 'passed'),
    broken: changed.filter((pair) => pair.candidate.status === 'failed'),
    only_in_baseline: baseline.cases.length - pairs.length,
    only_in_candidate: candidate.cases.length - pairs.length,
  };
}
