import { randomBytes } from 'node:crypto';
import { documentText, inspect } from '../../src/media/processing/index.js';
import { readPdf } from '../../src/media/processing/documents/pdf.js';
import { read } from '../../src/media/processing/readers.js';
import { docx, paragraph, pdf, refusal, scan, typed, typedChinese, xlsx } from './samples.js';

const textOf = async (bytes: Buffer, name?: string) => documentText(await inspect(bytes, { name }));
const hex = (digits: string) => Buffer.from(digits, 'hex');

describe('text', () => {
  const text = 'id,name\n1,中文';
  const wide = Buffer.from(`\ufeff${text}`, 'utf16le');

  test.each([
    ['UTF-8', Buffer.from(text)],
    ['a byte order mark and CRLF', Buffer.from(`\ufeff${text.replace('\n', '\r\n')}\r\n`)],
    ['UTF-16LE', wide],
    ['UTF-16BE', Buffer.from(wide).swap16()],
    ['GBK', Buffer.concat([Buffer.from('id,name\n1,'), hex('d6d0cec4')])],
  ])('is the same from %s', async (_, bytes) => {
    expect(await textOf(bytes, 'people.csv')).toBe(text);
  });

  test.each([
    [hex('d6d0cec4'), '中文'],
    [Buffer.from('name,city\nJosé,Zürich', 'latin1'), 'name,city\nJosé,Zürich'],
    [Buffer.from('BMW,ID3\n1,2'), 'BMW,ID3\n1,2'],
    [Buffer.from('{"id": 9007199254740993}'), '{"id": 9007199254740993}'],
  ])('keeps its characters (%#)', async (bytes, expected) => {
    expect(await textOf(bytes)).toBe(expected);
  });

  test('is UTF-8 even when the first accent comes late', async () => {
    expect((await textOf(Buffer.from(`${'a,b\n'.repeat(100_000)}café`))).slice(-4)).toBe('café');
  });

  test('of HTML keeps headings and rows, and drops scripts', async () => {
    const html = `<!DOCTYPE html><style>p{}</style><script>run()</script><h2>Fees</h2><p>Tom &amp; Co</p>
      <table><tr><th>Item</th><th>Fee</th></tr><tr><td>Post</td><td>5</td></tr></table>`;
    expect(await textOf(Buffer.from(html))).toBe('## Fees\n\nTom & Co\n\n| Item | Fee |\n| Post | 5 |');
  });
});

describe('a PDF', () => {
  test('is judged page by page', async () => {
    const junk = typed('(cid:12)(cid:7)');
    const pages = [typed('Terms of sale'), scan, typed('Acme Ltd') + scan, junk + scan, '', '0 0 595 400 re f'];
    const read = (await textOf(await pdf(pages))).split('\n\n[').map((page) => page.replace(/\s+/g, ' '));
    const receipt = 'Refund for order 48213 Total paid: 1,299.50 USD';
    expect(read).toEqual([
      '[Page 1] Terms of sale',
      `Page 2] ${receipt}`,
      `Page 3] Acme Ltd ${receipt}`,
      expect.stringContaining(receipt),
      'Page 5]',
      'Page 6 was not read: OCR found no legible text]',
    ]);
  });

  test.each([
    ['on its side', 'q 0 595 -595 0 595 100 cm /Scan Do Q'],
    ['upside down', 'q -595 0 0 -595 595 700 cm /Scan Do Q'],
  ])('is read when it was scanned %s', async (_, page) => {
    expect(await textOf(await pdf([page]))).toContain('Refund for order 48213');
  });

  test('keeps the rows of a long, narrow table whose characters are placed one by one', async () => {
    const rows = Array.from({ length: 50 }, (_, row) => `${100 + row} ${2000 + row}`);
    const placed = rows.flatMap((row, line) =>
      [...row].map((digit, at) =>
        digit === ' ' ? '' : `BT /Latin 12 Tf ${40 + at * 6.672} ${800 - line * 15} Td (${digit}) Tj ET\n`,
      ),
    );
    const heading = typed('Pay').replace('40 800', '500 815');
    expect(await textOf(await pdf([heading + placed.join('')]))).toBe(`[Page 1]\nPay\n${rows.join('\n')}`);
  });

  test('names the scans that there was no time for', async () => {
    expect(await readPdf(await pdf([typed('Terms'), scan]), 0)).toMatch(/Terms\n\n\[Page 2 was not read: .*time/);
  });

  test('gives Chinese from a font with a predefined character map', async () => {
    expect(await textOf(await pdf([typedChinese('退款政策')]))).toBe('[Page 1]\n退款政策');
  });
});

describe('an Office file', () => {
  test('DOCX keeps headings and rows', async () => {
    const row = (...cells: string[]) =>
      `<w:tr>${cells.map((cell) => `<w:tc>${paragraph(cell)}</w:tc>`).join('')}</w:tr>`;
    const body = `${paragraph('退款', 'Heading1')}${paragraph('a &lt;b&gt;')}<w:tbl>${row('Item', 'Fee')}${row('', '5')}</w:tbl>`;
    expect(await textOf(docx(body))).toBe('# 退款\n\na <b>\n\n| Item | Fee |\n|  | 5 |');
  });

  test('XLSX repeats a cell that is merged down rows, and no title that is merged across columns', async () => {
    const cell = (at: string, text: string) => `<c r="${at}" t="inlineStr"><is><t>${text}</t></is></c>`;
    const rows = [cell('B2', 'Staff'), cell('B3', 'Sales') + cell('C3', 'Ann'), cell('C4', 'Bo'), cell('C5', 'Cy')];
    const sheet = rows.map((cells, at) => `<row r="${at + 2}">${cells}</row>`).join('');
    const merges = '<mergeCells><mergeCell ref="B2:C2"/><mergeCell ref="B3:B4"/></mergeCells>';
    expect(await textOf(xlsx({ Empty: '', People: sheet }, { People: merges }))).toBe(
      '# People\n\n|  | Staff |\n|  | Sales | Ann |\n|  | Sales | Bo |\n|  |  | Cy |',
    );
  });

  test('XLSX keeps times of day, and durations of more than a day', async () => {
    const cells = [0.375, 1.5, 7].map((days, at) => `<c r="${'ABC'[at]}1" s="1"><v>${days}</v></c>`).join('');
    expect(await textOf(xlsx({ Hours: `<row r="1">${cells}</row>` }))).toBe(
      '# Hours\n\n| 09:00:00 | 36:00:00 | 168:00:00 |',
    );
  });

  test('XLSX keeps sheets, columns, long ids and dates', async () => {
    const orders = `<row r="1"><c r="A1"><v>9007199254740993</v></c><c r="C1" s="1"><v>45292</v></c>
      <c r="D1"><v>0.30000000000000004</v></c></row>`;
    const notes = '<row r="2"><c r="A2" t="inlineStr"><is><t>a|b</t></is></c></row>';
    expect(await textOf(xlsx({ Orders: orders, Empty: '', Notes: notes }))).toBe(
      '# Orders\n\n| 9007199254740993 |  | 2024-01-01 | 0.3 |\n\n# Notes\n\n| a\\|b |',
    );
  });
});

describe('refused with the cause', () => {
  const key = `<${'ab'.repeat(32)}>`;
  const lock = `/ID [<01> <01>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ${key} /U ${key} >>`;
  const compound = (part: string) =>
    Buffer.concat([hex('d0cf11e0a1b11ae1'), Buffer.alloc(504), Buffer.from(part, 'utf16le')]);

  test.each([
    ['white space', () => Buffer.from(' \n'), /no text/],
    ['an encrypted PDF', () => pdf([typed('Secret')], lock), /encrypted/],
    ['a blank PDF', () => pdf(['']), /no text/],
    ['half a PDF', async () => (await pdf([scan])).subarray(0, 2000), /cut off/],
    ['a corrupt PDF', () => Buffer.from('%PDF-1.4\nnothing\n%%EOF'), /damaged/],
    ['an encrypted Office file', () => compound('EncryptedPackage'), /encrypted/],
    ['an old Office file', () => compound('WordDocument'), /Send PDF, DOCX/],
    ['half a DOCX', () => docx(paragraph('Terms')).subarray(0, -60), /cut off/],
    ['a corrupt DOCX', () => docx('<w:p><w:r></w:p'), /damaged/],
    ['an empty DOCX', () => docx(''), /no text/],
    ['an empty XLSX', () => xlsx({ Sheet: '' }), /no text/],
  ])('%s', async (_, make, words) => {
    await expect(textOf(await make())).rejects.toMatchObject(refusal('invalid_media', words));
  });

  test.each([
    ['WordDocument', /old Office file.*Send PDF, DOCX/],
    ['EncryptedPackage', /encrypted/],
  ])('an Office file with a %s whose bytes start at an odd address', async (part, words) => {
    const file = Buffer.concat([Buffer.alloc(1), compound(`Root Entry\0${part}\0`), Buffer.alloc(8192)]).subarray(1);
    await expect(textOf(file)).rejects.toMatchObject(refusal('invalid_media', words));
  });

  test('a zip bomb', async () => {
    // Its directory declares 256 MB, which deflate could pack into a file of this size.
    const bomb = docx(paragraph(randomBytes(300_000).toString('hex')));
    bomb.writeUInt32LE(2 ** 28, bomb.lastIndexOf('PK\x01\x02') + 24);
    await expect(textOf(bomb)).rejects.toMatchObject(refusal('media_too_large', /unpacks/));
  });

  test.each([
    [{ timeMs: 1, megabytes: 1024 }, /longer than/],
    [{ timeMs: 50_000, megabytes: 20 }, /20 MB of memory/],
  ])('a file past the limits %j, which does not harm the next', async (limits, words) => {
    const heavy = await inspect(docx(paragraph('Terms').repeat(100_000)));
    await expect(read('document', heavy, limits)).rejects.toMatchObject(refusal('media_too_large', words));
    expect(await textOf(Buffer.from('next'))).toBe('next');
  });
});
