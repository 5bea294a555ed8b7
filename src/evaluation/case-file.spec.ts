import fc from 'fast-check';
import Papa from 'papaparse';
import { readRows } from './case-file.js';
import { readCases } from './cases.js';
import { limits } from './limits.js';

const read = (file: string | Buffer) => readCases(readRows(file));
const pairs = (file: string | Buffer) => read(file).map(({ turns: [{ input, output }] }) => [input, output]);
const csv = 'input,expected_output\n"Hi, how many?",5\nWhere?,Paris\n';
const list = [
  { input: { text: 'Hi, how many?' }, expected_output: 5 },
  { Input: 'Where?', expectedOutput: 'Paris', note: 'easy' },
];

it.each(
  Object.entries({
    JSON: JSON.stringify(list, null, 2),
    'a code fence': `\`\`\`csv\n${csv}\`\`\`\n`,
    'a wrapping object': JSON.stringify({ tags: ['a'], data: { cases: list } }),
    'JSON Lines': `\uFEFF${list.map((one) => JSON.stringify(one)).join('\r\n\r\n')}`,
    'UTF-16 with tabs': Buffer.from('\uFEFFinput\texpected_output\r\nHi, how many?\t5\r\nWhere?\tParis', 'utf16le'),
    'semicolons and a title': 'sep=;\n[Draft] cases;\n;\n INPUT ;Expected Output;\nHi, how many?;5;\n;;\nWhere?;Paris;',
    'spaces after commas': 'expected_output, input\n5,"Hi, how many?"\nParis, "Where?"',
  }),
)('reads %s like plain CSV', (_name, file) => {
  expect(pairs(file)).toEqual([
    ['Hi, how many?', '5'],
    ['Where?', 'Paris'],
  ]);
  expect(read(file)).toEqual(read(csv));
});

it('reads GBK', () => {
  const row = Buffer.from('ced2b5c4b6a9b5a5d4dac4c4c0efa3bf2cd2d1b7a2bbf5', 'hex');
  expect(pairs(Buffer.concat([Buffer.from('input,expected_output\r\n'), row]))).toEqual([
    ['我的订单在哪里？', '已发货'],
  ]);
});

it('reads back whatever a spreadsheet writes', () => {
  const cell = fc.string({ unit: fc.constantFrom(...'ab,;"\t\n 中'), minLength: 1 }).map((text) => `x${text}x`);
  const rows = fc.array(fc.tuple(cell, cell), { minLength: 1 });
  const property = fc.property(rows, fc.constantFrom(',', ';', '\t'), (data, delimiter) => {
    expect(pairs(Papa.unparse({ fields: ['input', 'expected_output'], data }, { delimiter }))).toEqual(data);
  });
  fc.assert(property, { seed: 1 });
});

const one = (fields: object) => JSON.stringify([{ input: 'a', expected_output: 'b', ...fields }]);
const nested = (depth: number): unknown => (depth ? [nested(depth - 1)] : 1);

it.each([
  ['Line 4: it has more values', 'input,expected_output\n"a\nb",c\nHi, you,5'],
  ['Line 2: a space stands', 'input,expected_output,note\na, "b, c"'],
  ['more than 200 columns', `input${',x'.repeat(200)}`],
  ['Line 3: a quoted value', 'input,expected_output\na,b\n"c,d\ne,f'],
  ['Line 2: it expects nothing', 'input,expected_output\na, '],
  ['Line 1: two columns', 'input,input,expected_output\na,b,c'],
  ['no CSV header', 'question,answer\na,b'],
  ['no CSV header', `${'title\n'.repeat(21)}${csv}`],
  ['Line 3: this is not valid JSON', '[\n{"input": "a"},\n{"input": b}\n]'],
  ['Line 3: this is not valid JSON', '{"input": "a"}\n\n{"input": }'],
  ['several lists', JSON.stringify({ train: list, test: list })],
  ['"agent" has no effect', JSON.stringify({ agent: 'a', cases: list })],
  ['"expected_tool_call" is not a field', one({ expected_tool_call: 'x' })],
  ['is an empty object', one({ expected_output: {} })],
  ['each of tool_results', one({ tool_results: [{ name: 'a', output: 1 }] })],
  ['Line 3: an earlier case', 'id,input,expected_output\n1,a,b\n1,c,d'],
  ['no cases', 'input,expected_output\n'],
  ['1 to 20 turns', one({ input: null, turns: Array(limits.turns + 1).fill('a') })],
  ['more than 32 levels', one({ expected_output: nested(32) })],
  ['more than 2000 cases', `input,expected_output\n${'a,b\n'.repeat(limits.cases + 1)}`],
  ['larger than', ' '.repeat(limits.fileBytes + 1)],
])('says: %s', (message, file) => expect(() => read(file)).toThrow(message));

it.each(['match', 'Agent', 'run writes'])('refuses %s in a case, where it would be ignored', (name) => {
  expect(() => readCases(readRows(`input,expected_output,${name}\na,b,exact`))).toThrow(
    /Line 2: .* has no effect here/,
  );
});
