import type { CaseView, ChangedCaseView, ComparisonView, EvaluationView, ReportView } from '../../evaluation/views.js';
import { oneLine } from '../printable.js';

const absent = '-';

/** Rounded down, so that 99.99% does not read as 100%. */
export const percent = (rate?: number): string =>
  rate === undefined ? absent : `${Math.floor(rate * 1000 + 1e-9) / 10}%`;
const milliseconds = (value?: number): string => (value === undefined ? absent : `${Math.round(value)} ms`);
const amount = (value?: number): string => (value === undefined ? absent : String(Number(value.toFixed(6))));

function excerpt(text: string): string {
  const line = oneLine(text);
  return line.length > 200 ? `${line.slice(0, 200).toWellFormed()}…` : line;
}

function table(rows: readonly (readonly string[])[], indent = ''): string {
  const widthOf = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  return rows
    .map(
      (row) =>
        indent +
        row
          .map((cell, column) => cell.padEnd(widthOf(column)))
          .join('  ')
          .trimEnd(),
    )
    .join('\n');
}

function caseText(one: CaseView): string {
  const { input, expected_output: expected, output: answer, judge_error: judge, run_id: run } = one;
  const rows = Object.entries({ input, expected, answer, judge, run }).flatMap(([label, text]) =>
    text === undefined ? [] : [[label, excerpt(text)]],
  );
  const claims = (one.unsupported_claims ?? []).map((claim) => ['unsupported', excerpt(claim)]);
  const heading = `${one.status.toUpperCase()} case ${one.position} (${one.id})  ${one.reason ?? ''}`;
  return `${excerpt(heading)}\n${table([...rows, ...claims], '  ')}`;
}

function judgeRows({ hallucination, judge_usage: usage }: ReportView): string[][] {
  if (!hallucination) return [];
  const { rate, claims, unsupported_claims: unsupported, unjudged_cases: unjudged, judge } = hallucination;
  const counts = `${unsupported} of ${claims} claims, model-judged by ${oneLine(judge)}`;
  return [
    ['Hallucination', `${percent(rate)} (${counts})${unjudged > 0 ? `; ${unjudged} cases could not be judged` : ''}`],
    [
      'Judge',
      `${usage?.input_tokens ?? 0} tokens in, ${usage?.output_tokens ?? 0} out, cost ${amount(usage?.cost ?? undefined)}`,
    ],
  ];
}

/** The cases that need a look, then the figures. */
export function reportText({ id, done, report }: EvaluationView, cases: readonly CaseView[]): string {
  const notable = cases.filter((one) => one.status === 'failed' || one.judge_error || one.unsupported_claims?.length);
  const figures = table([
    ['Evaluation', id],
    ['Accuracy', `${percent(report.accuracy)} (${report.passed} of ${done} cases)`],
    ['Latency', `mean ${milliseconds(report.mean_latency_ms)}, p95 ${milliseconds(report.p95_latency_ms)}`],
    ['Tool success', `${percent(report.tool_success_rate)} (${report.tool_calls} calls)`],
    ['Tokens', `${report.input_tokens} in, ${report.output_tokens} out`],
    ['Cost', amount(report.cost)],
    ...judgeRows(report),
  ]);
  return [...notable.map(caseText), figures].join('\n\n');
}

export function comparisonText(comparison: ComparisonView): string {
  const { baseline, differences, only_in_baseline: dropped, only_in_candidate: added } = comparison;
  const rows = differences.map(({ figure, baseline: before, candidate: after, difference }) => {
    const format = /accuracy|rate/.test(figure) ? percent : figure.endsWith('_ms') ? milliseconds : amount;
    const change = difference === undefined ? absent : `${difference < 0 ? '-' : '+'}${format(Math.abs(difference))}`;
    return [figure, format(before), format(after), change];
  });
  const listed = (label: string, cases: readonly ChangedCaseView[]): string[] =>
    cases.map(({ id, candidate }) => `${label} ${excerpt(`${id}: ${candidate.input}`)}`);
  return [
    `\nCompared with ${baseline.id}`,
    table([['', 'before', 'now', 'change'], ...rows]),
    ...listed('FIXED', comparison.fixed),
    ...listed('BROKE', comparison.broken),
    ...(dropped + added > 0 ? [`Cases without a counterpart: ${dropped} before, ${added} now`] : []),
  ].join('\n');
}
