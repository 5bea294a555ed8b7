import Papa from 'papaparse';
import { invalid } from '../refusals.js';
import { tableText } from './table.js';

/** The one that gives the most rows the same width. The library's own guess is misled by a title above the header. */
function delimiterOf(text: string): string {
  const scores = ['\t', ';', ',', '|'].map((delimiter) => {
    const { data } = Papa.parse<string[]>(text.slice(0, 100_000), { delimiter, preview: 100 });
    const widths = data.map((row) => row.length).filter((width) => width > 1);
    return { delimiter, rows: Math.max(0, ...widths.map((width) => widths.filter((other) => other === width).length)) };
  });
  return scores.reduce((best, score) => (score.rows > best.rows ? score : best)).delimiter;
}

/** One line for each row. Values stay as they were written. */
export function readCsv(file: string): string {
  // Excel takes the delimiter from a first line such as "sep=;".
  const [hint = '', declared] = /^"?sep=(.)"?\n/i.exec(file) ?? [];
  const text = file.slice(hint.length);
  const delimiter = declared ?? delimiterOf(text);
  const { data, errors } = Papa.parse<string[]>(text, { delimiter, newline: '\n' });
  if (!errors[0]) return tableText(data);
  // Programs that write tabs often quote nothing.
  if (delimiter === '\t') return tableText(text.split('\n').map((line) => line.split('\t')));
  const line = text.slice(0, errors[0].index).split('\n').length + (hint ? 1 : 0);
  throw invalid(`A quoted value on line ${line} of the CSV file does not end properly. Write a quote inside it as "".`);
}
