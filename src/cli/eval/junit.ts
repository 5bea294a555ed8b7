import type { CaseView, EvaluationView } from '../../evaluation/views.js';

/** XML has no way to write these, not even as references. */
const forbidden = /[^\t\n\r\x20-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/gu;

function escaped(text = ''): string {
  return text.replace(forbidden, '\uFFFD').replace(/[<>&"'\t\n\r]/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

function testCase(one: CaseView, agent: string): string {
  const name = `${one.id}: ${one.input.slice(0, 80)}`;
  const start = `  <testcase classname="${escaped(agent)}" name="${escaped(name)}" time="${(one.latency_ms ?? 0) / 1000}"`;
  if (one.status === 'passed') return `${start}/>`;
  const details = Object.entries({
    Input: one.input,
    Expected: one.expected_output,
    Answer: one.output,
    Run: one.run_id,
  })
    .flatMap(([label, text]) => (text === undefined ? [] : `${label}: ${escaped(text)}`))
    .join('\n');
  return `${start}>\n    <failure type="failed" message="${escaped(one.reason)}">${details}</failure>\n  </testcase>`;
}

/** An evaluation that did not complete has one error, so that its missing cases cannot look like success. */
export function junit({ id, name, agent, status, reason, report }: EvaluationView, cases: readonly CaseView[]): string {
  const error = `<error type="${status}" message="${escaped(`The evaluation was ${status}. ${reason ?? ''}`.trim())}"/>`;
  const errors =
    status === 'completed'
      ? []
      : [`  <testcase classname="${escaped(agent)}" name="all cases ran">${error}</testcase>`];
  const counts = `tests="${cases.length + errors.length}" failures="${report.failed}" errors="${errors.length}" skipped="0"`;
  const seconds = cases.reduce((total, one) => total + (one.latency_ms ?? 0), 0) / 1000;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuite name="${escaped(name ?? id)}" ${counts} time="${seconds}">`,
    ...cases.map((one) => testCase(one, agent)),
    ...errors,
    '</testsuite>\n',
  ].join('\n');
}
