import fc from 'fast-check';
import { callsProblem, outputProblem } from './matching.js';

const passes = (expected: any, content: string, match: any = 'auto', structured: any = null) =>
  outputProblem(match, expected, { content, structured }) === undefined;

it.each([
  ['5', 'There are 5.'],
  ['5', '**5.00** in all'],
  ['1000', 'It costs $1,000.'],
  ['$49', 'I have refunded $49 of it.'],
  ['It has shipped.', 'Good news: it HAS\nshipped!'],
  ['shipped', 'No, it has shipped.'],
  ['shipped', 'It has shipped without delay.'],
  ['shipped', 'It has shipped with no delay.'],
  ['not shipped', 'It has not shipped.'],
  ['yes', 'Yes, it has.'],
  ['B', 'B. The second'],
  ['已发货', '您的订单已发货。'],
  ['5', '共5件'],
  ['café', 'At the CAFE\u0301.'],
])('%j is said by %j', (expected, answer) => expect(passes(expected, answer)).toBe(true));

it.each([
  ...['15', '55', '5.5', '0.5', '.5', '-5', '−5', '-$5', '5,000', '5:30', '1/5', 'A-5', '5th', ''].map((one) => [
    '5',
    one,
  ]),
  ['$5', '€5'],
  ['5%', '5'],
  ['C', 'C++'],
  ['A', 'A good choice is B.'],
  ['no', 'Yes, no problem.'],
  ['no', 'No problem, yes.'],
  ['shipped', 'It is unshipped.'],
  ['shipped', "It hasn't been shipped."],
  ['receipt', 'It came without a receipt.'],
  ['refund', 'Refund no longer possible.'],
  ['refundable', 'It is non-refundable.'],
  ['Paris', 'Paris is not it.'],
  ['发货', '订单尚未发货'],
  ['五', '十五'],
  ['...', 'Anything.'],
])('%j is not said by %j', (expected, answer) => expect(passes(expected, answer)).toBe(false));

it('passes an integer for itself alone', () => {
  const numbers = fc.integer({ min: -120, max: 120 });
  const property = fc.property(numbers, numbers, (one, other) => {
    expect([passes(`${one}`, `It is ${one}.`), passes(`${one}`, `It is ${other}.`)]).toEqual([true, one === other]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

it('has literal matchers', () => {
  expect([passes('5', '15', 'contains'), passes('5', ' 5\n', 'exact'), passes('5', '5.', 'exact')]).toEqual([
    true,
    true,
    false,
  ]);
});

it('compares JSON with the structured answer, or the answer as JSON', () => {
  const data = { kind: 'refund', items: [1, 2] };
  expect(passes({ kind: 'refund' }, '', 'auto', data)).toBe(true);
  expect(passes({ kind: 'refund' }, '', 'exact', data)).toBe(false);
  expect(passes({ items: [1] }, '', 'auto', data)).toBe(false);
  expect(passes({ id: 9007199254740993n }, '```json\n{"id":9007199254740993}\n```')).toBe(true);
  expect(passes({ id: 9007199254740993n }, '{"id":9007199254740992}')).toBe(false);
  expect(passes({ kind: 'refund' }, 'kind: refund')).toBe(false);
});

it('gives each expected call a valid call of its own', () => {
  const made = (order: number, more = {}): any => ({ name: 'find', arguments: { order }, status: 'ok', ...more });
  const [any, first] = [{}, { order: 1 }].map((args) => ({ name: 'find', arguments: args }));
  expect(callsProblem([any, first], [made(1), made(2)])).toBeUndefined();
  expect(callsProblem([any, first], [made(1)])).toMatch('not made');
  expect(callsProblem([first], [made(1, { status: 'error' })])).toMatch('not made');
  expect(callsProblem([], [made(1)])).toMatch('No tool call');
});
