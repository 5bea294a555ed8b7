import fc from 'fast-check';
import { estimateTokens } from '../../core/tokens.js';
import { split } from './split.js';

const texts = (text: string, chunkSize: number, chunkOverlap = 0) =>
  [...split(text, { chunkSize, chunkOverlap })].map((chunk) => chunk.text);

test('a short text stays exactly as it is', () => {
  expect(texts(' # a\r\n\r\n# b \n', 20)).toEqual([' # a\r\n\r\n# b \n']);
  expect(texts(' \n', 20)).toEqual([]);
});

test('a chunk begins with the headings above it', () => {
  const text = `Shop\n===\n\n## Refunds ##\n${'Within a week. '.repeat(4)}\n\n## Post\n\n${'Free of charge. '.repeat(4)}`;
  expect([...split(text, { chunkSize: 40, chunkOverlap: 5 })]).toEqual([
    { text: `Shop\n===\n\n## Refunds ##\n\n${'Within a week. '.repeat(4).trim()}` },
    { text: `Shop\n===\n\n## Post\n\n${'Free of charge. '.repeat(4).trim()}` },
  ]);
});

test('a comment in a code fence is no heading', () => {
  const text = `# Setup\n\n\`\`\`sh\n# install\n\nmake\n\`\`\`\n\n${'Then run it. '.repeat(20)}`;
  const chunks = [...split(text, { chunkSize: 30, chunkOverlap: 0 })];
  expect(chunks[0]?.text).toContain('```sh\n# install\n\nmake\n```');
  for (const { text } of chunks.slice(1)) expect(text).toMatch(/^# Setup\n\n[^#]+$/);
});

test('paragraphs and sentences stay whole, in Chinese too', () => {
  expect(texts('One two. Three.\n\nFour five. Six seven.', 10)).toEqual(['One two. Three.', 'Four five. Six seven.']);
  expect(texts('七天内，可以退货。他说：“运费谁付？”由买家承担！', 13)).toEqual([
    '七天内，可以退货。',
    '他说：“运费谁付？”',
    '由买家承担！',
  ]);
});

test('the overlap repeats the last sentences', () => {
  expect(texts('First one. Second one. Third one. Fourth one.', 12, 4)).toEqual([
    'First one. Second one. Third one.',
    'Third one. Fourth one.',
  ]);
});

describe('a table', () => {
  const rows = Array.from({ length: 200 }, (_, at) => `| item ${at} | ${at * 3} | EUR |`);

  test.each([
    ['a rule', '| Item | Fee | Unit |\n|---|--:|---|'],
    ['no rule', '| Item | Fee | Unit |'],
    ['a title', '| Fees of 2024 |\n| Item | Fee | Unit |'],
    ['two rows of names', '| Goods | Price | Price |\n| Item | Fee | Unit |'],
    ['no outer bars', 'Item | Fee | Unit\n--- | --- | ---'],
  ])('with %s is split between rows, under its header and heading', (_, head) => {
    const chunks = texts(`# Fees\n\n${head}\n${rows.join('\n')}`, 100, 20);
    const above = `# Fees\n\n${head}\n`;
    expect(chunks.filter((chunk) => !chunk.startsWith(above))).toEqual([]);
    expect(chunks.flatMap((chunk) => chunk.slice(above.length).split('\n'))).toEqual(rows);
  });

  test('gives a row that is too long as named values', () => {
    const chunks = texts(
      `| Id | Note | Fee |\n| 7 | ${'Long story. '.repeat(4)} | ${'9'.repeat(30)} |\n| 8 | ok | 5 |`,
      25,
    );
    expect(chunks).toEqual([
      `Id: 7\nNote: ${'Long story. '.repeat(4).trim()}`,
      `Id: 7\nFee: ${'9'.repeat(30)}`,
      '| Id | Note | Fee |\n| 8 | ok | 5 |',
    ]);
  });
});

test('no word is lost, no chunk is too large, and no character is cut in two', () => {
  const marks = [
    '\n',
    '\n\n',
    '\r\n',
    '\n# ',
    '\n### ',
    '\n```\n',
    '\n| ',
    ' | ',
    '\n|---|\n',
    '\n===\n',
    '. ',
    '。',
    ' ',
  ];
  const fillers = ['😀'.repeat(30), 'word '.repeat(12), ' '.repeat(90), '\n'.repeat(70), 'é'];
  const pieces = fc.array(fc.constantFrom(...marks, ...fillers, '?', '?', '?', '?'), { size: 'large' });
  const property = fc.property(pieces, fc.integer({ min: 4, max: 120 }), fc.nat(130), (parts, size, overlap) => {
    // Each "?" becomes a character that occurs once.
    const text = parts.map((part, at) => (part === '?' ? String.fromCodePoint(0x20000 + at) : part)).join('');
    const chunks = texts(text, size, overlap);
    const kept = new Set(chunks.join(''));
    expect([...text].filter((character) => /[\p{L}😀。.]/u.test(character) && !kept.has(character))).toEqual([]);
    expect(chunks.filter((chunk) => estimateTokens(chunk) > size || !chunk.trim() || /\p{Cs}/u.test(chunk))).toEqual(
      [],
    );
  });
  fc.assert(property, { seed: 8, numRuns: 500 });
});

test('without an overlap, the chunks of prose add up to it', () => {
  const prose = fc.string({ unit: fc.constantFrom('a', 'bc', ' ', '. ', '，', '。', '\n', '退', '😀'), size: 'large' });
  const property = fc.property(prose, fc.integer({ min: 2, max: 60 }), (text, size) => {
    expect(texts(text, size).join('').replace(/\s/g, '')).toBe(text.replace(/\s/g, ''));
  });
  fc.assert(property, { seed: 8 });
});
