import sharp from 'sharp';
import { GatewayError } from '../../src/core/errors.js';
import { readChunks } from '../../src/knowledge/reading/index.js';
import { documentText, inspect } from '../../src/media/processing/index.js';
import {
  chinese,
  docx,
  paragraph,
  pdf,
  receipt,
  refusal,
  scan,
  typed,
  typedChinese,
  xlsx,
} from '../media-processing/samples.js';

const defaults = { chunkSize: 200, chunkOverlap: 20, signal: new AbortController().signal };

async function read(content, options = {}) {
  const parts = [];
  for await (const part of readChunks(content, { ...defaults, ...options })) parts.push(part);
  const chunks = parts.flatMap((part) => part.chunks);
  return { parts, chunks, texts: chunks.map(({ text }) => text), report: parts.at(-1).report };
}

const file = (text: string, name: string) => ({ bytes: Buffer.from(text), name });
const picture = (width: number, background: string) =>
  sharp({ create: { width, height: width, channels: 3, background } })
    .png()
    .toBuffer();

function vision(answer = (): string => 'A chart of sales') {
  const seen = [];
  const generate = async ({ messages }) => {
    seen.push(messages[0].blocks[0].media);
    return { blocks: [{ type: 'text', text: answer() }] };
  };
  return { seen, vision: { model: { name: 'eyes', generate }, span: {} } };
}

const outage = (): string => {
  throw new GatewayError('upstream_unavailable', 'The model is down.');
};

describe('a table', () => {
  const table = '| Item | Fee |\n| Post, by air | 5 |\n| 快递 | 1,5 |';

  test.each([
    ['commas', 'Item,Fee\n"Post, by air",5\n快递,"1,5"\n'],
    ['semicolons', 'Item;Fee\r\nPost, by air;5\r\n快递;1,5'],
    ['tabs', '\ufeffItem\tFee\nPost, by air\t5\n快递\t1,5'],
    ["Excel's hint", 'sep=;\nItem;Fee\nPost, by air;5\n快递;1,5'],
    ['a quoted line break, empty rows and columns', '\nItem,Fee,\n,,\n"Post,\nby air",5,\n\n快递,"1,5",\n'],
  ])('is the same from CSV with %s', async (_, text) => {
    expect((await read(file(text, 'FEES.CSV'))).texts).toEqual([table]);
  });

  test('repeats the title and header of a CSV file', async () => {
    const { texts } = await read(file(`Fees, as of May\n\nItem;Fee\n${'Post;5\n'.repeat(200)}`, 'fees.csv'));
    expect(texts.length).toBeGreaterThan(2);
    for (const text of texts) expect(text).toMatch(/^\| Fees, as of May \|\n\| Item \| Fee \|\n\| Post \| 5 \|/);
  });

  test('repeats the sheet and header of an XLSX file', async () => {
    const rows = Array.from({ length: 200 }, (_, at) => `<row r="${at + 1}"><c r="A${at + 1}"><v>${at}</v></c></row>`);
    const { texts } = await read({ bytes: xlsx({ Orders: rows.join('') }) });
    expect(texts.at(-1)).toMatch(/^# Orders\n\n\| 0 \|\n[^]*\| 199 \|$/);
  });

  test('of HTML keeps merged cells in their columns, and each row on its line', async () => {
    const html = `<html><head><title>Fees &amp; more</title></head><body><table><caption>2024</caption>
      <tr><th colspan=2>Way<th>Fee<tr><td rowspan=2>Post<td>air<br>mail<td>5<tr><td><ul><li>a|b</ul><td>2</table>
      <pre># no\n  heading</pre><table><tr><td><h2>Laid out</h2><td>Beside</table>`;
    const { texts } = await read(file(html, 'fees.html'));
    expect(texts).toEqual([
      '# Fees & more\n\n| 2024 |\n| Way |  | Fee |\n| Post | air mail | 5 |\n| Post | * a\\|b | 2 |\n\n```\n# no\n  heading\n```\n\n## Laid out\n\nBeside',
    ]);
  });
});

test.each([
  [
    'a.json',
    String.raw`{"a": "\u9000\u6b3e \ud83d\ude00 \u0022 \\u9000"}`,
    String.raw`{"a": "退款 😀 \u0022 \\u9000"}`,
  ],
  ['a.log', '\x1b[32mPaid\x1b[0m in full', 'Paid in full'],
  ['a.csv', 'Item,Fee\nCafé\0\0\0,5', '| Item | Fee |\n| Café | 5 |'],
  ['a.txt', 'Refund policy\0\nA week', 'Refund policy\nA week'],
])('%s is rid of what its writer left in the words', async (name, text, expected) => {
  expect((await read(file(text, name))).texts).toEqual([expected]);
});

describe('pages', () => {
  test('of a PDF are read from their text or by OCR, and the unread are reported', async () => {
    const pages = [typedChinese('退款政策'), typed('Acme Ltd') + scan, '0 0 595 400 re f', ''];
    const { chunks, report } = await read({ bytes: await pdf(pages) });
    expect(chunks).toMatchObject([
      { page: 1, text: '退款政策' },
      { page: 2, text: expect.stringMatching(/^Acme Ltd\s+Refund for order 48213/) },
    ]);
    expect(report).toMatchObject({
      pages: 4,
      pagesRead: 4,
      chunks: 2,
      unread: [{ page: 3, reason: expect.stringMatching(/OCR/) }],
    });
  });

  test('of Chinese prose keep a word whole across a line end', async () => {
    const lines = ['退款政策', '顾客在收到商品之后七天内可以申请退', '货。'];
    const page = lines.map((line, at) => typedChinese(line).replace('700', `${700 - 20 * at}`)).join('');
    expect((await read({ bytes: await pdf([page]) })).texts).toEqual([
      '退款政策\n顾客在收到商品之后七天内可以申请退货。',
    ]);
  });

  test('of a TIFF file are all read', async () => {
    const sized = (image: Buffer) => sharp(image).resize(700, 200, { fit: 'contain', background: '#fff' }).toBuffer();
    const bytes = await sharp([await sized(receipt), await sized(chinese)], { join: { animated: true } })
      .tiff({ compression: 'lzw' })
      .toBuffer();
    expect((await read({ bytes })).chunks).toMatchObject([
      { page: 1, text: expect.stringContaining('48213') },
      { page: 2, text: expect.stringContaining('退款政策') },
    ]);
  });
});

test.each([
  ['a PDF', async () => ({ bytes: await pdf(Array.from({ length: 70 }, (_, at) => typed(`Page ${at}`))) })],
  ['a long text', () => ({ text: Array.from({ length: 9000 }, (_, at) => `Sentence ${at}.`).join(' ') })],
  ['a short text', () => ({ text: 'Short.' })],
])('reading %s goes on after any part as if it had not stopped', async (_, make) => {
  const content = await make();
  const whole = await read(content);
  for (const { report } of whole.parts) {
    const rest = await read(content, { resume: JSON.parse(JSON.stringify(report)) });
    expect(rest.chunks).toEqual(whole.chunks.slice(report.chunks));
    expect(rest.report).toEqual(whole.report);
  }
});

test('attachments are read while every background reader is taken, and an abort frees them', async () => {
  const stop = new AbortController();
  const content = { text: 'A sentence. '.repeat(50_000) };
  const readings = [1, 2].map(() => readChunks(content, { ...defaults, signal: stop.signal }));
  await Promise.all(readings.map((reading) => reading.next()));
  expect(await documentText(await inspect(Buffer.from('attached')))).toBe('attached');
  expect((await read({ text: 'tiny' })).texts).toEqual(['tiny']);
  stop.abort(new Error('stopped'));
  for (const reading of readings) await expect(reading.next()).rejects.toThrow('stopped');
  expect((await read(file('next', 'a.txt'))).texts).toEqual(['next']);
});

describe('figures', () => {
  const placed = (side: number) => `q ${side} 0 0 ${side} 50 300 cm /Scan Do Q\n`;
  const figure = typed('Sales') + placed(200);

  test('of a PDF are captioned once each, without icons and scans', async () => {
    const eyes = vision();
    const { chunks } = await read({ bytes: await pdf([typed('Icon') + placed(30), scan, figure, figure]) }, eyes);
    expect(chunks.filter(({ image }) => image)).toMatchObject([
      { page: 3, text: 'A chart of sales', image: { mediaType: 'image/jpeg' } },
    ]);
    // What was cut from the page is the picture, and not its surroundings.
    expect((await read({ bytes: eyes.seen[0].bytes })).texts[0]).toContain('48213');
  });

  test('of a DOCX file too, and one that cannot be decoded is reported', async () => {
    const [chart, icon] = [await picture(300, 'red'), await picture(32, 'blue')];
    const { chunks, report } = await read(
      { bytes: docx(paragraph('Sales', 'Heading1'), [icon, chart, chart, Buffer.from('EMF')]) },
      vision(),
    );
    expect(chunks.map(({ text, image }) => [text, !!image])).toEqual([
      ['# Sales', false],
      ['A chart of sales', true],
    ]);
    expect(report).toMatchObject({ uncaptioned: [{ reason: expect.stringMatching(/format/) }] });
  });

  test('past the limit are reported', async () => {
    const resume = { chunks: 0, unread: [], uncaptioned: [], figures: Array.from({ length: 200 }, (_, at) => `${at}`) };
    const { report } = await read({ bytes: await pdf([figure]) }, { ...vision(), resume });
    expect(report.uncaptioned).toEqual([{ page: 1, reason: 'the document has more than 200 figures' }]);
  });

  test('whose caption fails are reported, and the text is kept', async () => {
    const { texts, report } = await read({ bytes: await pdf([figure]) }, vision(outage));
    expect([texts, report.uncaptioned]).toEqual([['Sales'], [{ page: 1, reason: 'The model is down.' }]]);
  });

  test('are all there is of an image without words', async () => {
    const content = { bytes: await picture(300, 'red') };
    expect((await read(content, vision())).chunks).toMatchObject([{ text: 'A chart of sales', image: {} }]);
    await expect(read(content, vision(outage))).rejects.toMatchObject({ error: 'upstream_unavailable' });
    await expect(read(content)).rejects.toMatchObject(refusal('invalid_media', /vision model/));
  });
});

const key = `<${'ab'.repeat(32)}>`;
const lock = `/ID [<01> <01>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ${key} /U ${key} >>`;

test.each([
  ['an empty file', () => file('', 'a.txt'), /empty/],
  ['white space', () => ({ text: ' \n' }), /no text/],
  ['an illegible PDF', async () => ({ bytes: await pdf(['0 0 595 400 re f']) }), /no text \(page 1: OCR/],
  ['an encrypted PDF', async () => ({ bytes: await pdf([typed('Secret')], lock) }), /encrypted/],
  ['a corrupt PDF', () => file('%PDF-1.4\nnothing\n%%EOF', 'a.pdf'), /damaged/],
  ['too many pages', async () => ({ bytes: await pdf(Array(2001).fill('')) }), /limit is 2000/],
  ['too much text', () => file('a'.repeat(10_000_001), 'a.txt'), /over 10000000 characters/],
  ['an open quote', () => file('a,b\n1,2\n"3,4\n5,6', 'a.csv'), /line 3/],
])('%s fails with its cause, and does not harm the next file', async (_, make, words) => {
  const error = await read(await make()).catch((thrown) => thrown);
  expect([error.message, error.status < 500]).toEqual([expect.stringMatching(words), true]);
  expect((await read(file('next', 'a.txt'))).texts).toEqual(['next']);
});

describe('an XLSX file', () => {
  const row = (number: number, ...cells: string[]) =>
    `<row r="${number}">${cells.map((cell, at) => `<c r="${'ABCDEFG'[at]}${number}"${cell}</c>`).join('')}</row>`;

  test('is read without its hidden sheets, which are reported', async () => {
    const sheets = { 'Pay > 5': row(1, '><v>1</v>'), 'R&amp;D': row(1, '><v>2</v>'), Keys: row(1, '><v>3</v>') };
    const bytes = xlsx(sheets, {}, { 'Pay > 5': 'hidden', Keys: 'veryHidden' });
    const { texts, report } = await read({ bytes });
    expect(texts).toEqual(['# R&D\n\n| 2 |']);
    expect(report.unread).toEqual([
      { reason: 'the sheet "Pay > 5" is hidden' },
      { reason: 'the sheet "Keys" is hidden' },
    ]);
    expect(await documentText(await inspect(bytes, {}))).toBe(texts[0]);
    await expect(read({ bytes: xlsx({ A: '', B: sheets.Keys }, {}, { B: 'hidden' }) })).rejects.toThrow(
      'no text (the sheet "B" is hidden)',
    );
  });

  test('marks and reports the formulas that have no saved value', async () => {
    const unsaved = '><f>1+1</f><v />';
    const rows = row(1, '><f>1+1</f><v>2</v>', ' t="str"><f>""</f><v></v>', unsaved) + row(3, '>', '><f>A1</f>');
    const { texts, report } = await read({ bytes: xlsx({ Sums: rows }) });
    expect(texts).toEqual(['# Sums\n\n| 2 |  | (not calculated) |\n|  | (not calculated) |']);
    expect(report.unread).toEqual([{ reason: expect.stringContaining('"Sums" has 2 formulas with no saved value') }]);
  });

  test('gives percentages and zero-padded numbers as shown, and other numbers whole', async () => {
    const cells = [
      [2, 0.125],
      [3, 150],
      [4, -0.07],
      [5, 1234.567],
      [3, '9007199254740993'],
    ].map(([style, value]) => ` s="${style}"><v>${value}</v>`);
    const { texts } = await read({ bytes: xlsx({ Rates: row(2, ...cells, ' s="2" t="str"><v>5</v>') }) });
    expect(texts).toEqual(['# Rates\n\n| 12.5% | 00150 | -7% | 1234.567 | 9007199254740993 | 5 |']);
  });
});
