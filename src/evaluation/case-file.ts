import { parse } from 'lossless-json';
import Papa from 'papaparse';
import { lineAt } from '../config/text-file.js';
import { GatewayError } from '../core/errors.js';
import { isObject, parseJson } from '../core/json.js';
import { readText } from '../media/processing/documents/text.js';
import { isCase, numbered, refuse, refuseOption, requestFields, type Row } from './cases.js';
import { limits } from './limits.js';

const delimiters = [',', ';', '\t', '|'];
const maxTitleLines = 20;
const maxColumns = 200;

/** The cases of a JSON, JSON Lines or CSV file. What it holds decides its format, not its name. */
export function readRows(file: Buffer | string): Row[] {
  if (Buffer.byteLength(file) > limits.fileBytes) {
    throw new GatewayError('body_too_large', `The file of cases is larger than ${limits.fileBytes} bytes. Split it.`);
  }
  const whole = (typeof file === 'string' ? file : readText(file)).replace(/^\uFEFF+/, '').replace(/\r\n?/g, '\n');
  // A chat's code fence is dropped, but not its line, so that line numbers hold.
  const text = /^```\w*(\n.*\n)```$/s.exec(whole.trimEnd())?.[1] ?? whole;
  if (!text.trim()) return [];
  return /^\s*(\{|\[\s*[^\s\p{L}\p{N}])/u.test(text) ? jsonRows(text) : tableRows(text);
}

function parsed(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** The engine's own message often has no position. */
function invalidJson(text: string, firstLine: number): never {
  let message = 'it is nested too deeply';
  try {
    parse(text);
  } catch (error) {
    if (error instanceof SyntaxError) message = error.message;
  }
  const [, problem = message, position = 0] = /^(.*) at position (\d+)$/s.exec(message) ?? [];
  refuse(`Line ${firstLine + lineAt(text, Number(position)) - 1}`, `this is not valid JSON: ${problem.slice(0, 200)}`);
}

function jsonRows(text: string): Row[] {
  const whole = parsed(text);
  if (whole !== undefined) return numbered(unwrapped(whole));
  const lines = text.split('\n').flatMap((line, index) => (line.trim() ? [{ line, number: index + 1 }] : []));
  if (parsed(lines[0]?.line ?? '') === undefined) invalidJson(text, 1);
  return lines.slice(0, limits.cases + 1).map(({ line, number }) => ({
    where: `Line ${number}`,
    value: parsed(line) ?? invalidJson(line, number),
  }));
}

function unwrapped(value: unknown, depth = 0): unknown[] {
  if (Array.isArray(value)) return value;
  if (!isObject(value) || isCase(Object.keys(value)) || depth > 2) return [value];
  const option = [...requestFields, 'user_id'].find((name) => name in value);
  if (option) refuseOption('The file', option);
  const holders = Object.keys(value).filter((name) => holdsCases(value[name], depth));
  if (holders.length > 1) refuse('The file', `it has several lists (${holders.slice(0, 5).join(', ')}). Keep one`);
  return holders[0] === undefined ? [value] : unwrapped(value[holders[0]], depth + 1);
}

function holdsCases(value: unknown, depth: number): boolean {
  if (Array.isArray(value)) return value.some((one) => isObject(one) && isCase(Object.keys(one)));
  return isObject(value) && depth < 2 && Object.values(value).some((one) => holdsCases(one, depth + 1));
}

/** The header is the first line that names the input, and the delimiter the one that parts it into most names. */
function findHeader(lines: readonly string[]): { start: number; delimiter: string; names: string[] } {
  for (const [start, line] of lines.slice(0, maxTitleLines + 1).entries()) {
    const [best] = delimiters
      .map((delimiter) => ({ start, delimiter, names: Papa.parse<string[]>(line, { delimiter }).data[0] ?? [] }))
      .filter(({ names }) => names.length > 1 && isCase(names))
      .sort((one, other) => other.names.length - one.names.length);
    if (best) return best;
  }
  refuse('The file', 'it is not JSON, and has no CSV header with the columns input and expected_output');
}

function tableRows(whole: string): Row[] {
  const lines = whole.split('\n');
  const { start, delimiter, names } = findHeader(lines);
  const width = names.findLastIndex((name) => name.trim()) + 1;
  if (width > maxColumns) refuse(`Line ${start + 1}`, `it has more than ${maxColumns} columns`);
  const twice = names.find((name, index) => name.trim() && names.indexOf(name) < index);
  if (twice) refuse(`Line ${start + 1}`, `two columns are named "${twice.slice(0, 100)}"`);
  const text = lines.slice(start + 1).join('\n');
  const rows: Row[] = [];
  let [line, offset] = [start + 2, 0];
  Papa.parse<string[]>(text, {
    delimiter,
    newline: '\n',
    step({ data: cells, errors, meta: { cursor } }, parser) {
      const where = `Line ${line}`;
      const raw = text.slice(offset, cursor);
      [line, offset] = [line + lineAt(raw, raw.length) - 1, cursor];
      if (errors.length > 0) refuse(where, 'a quoted value is not closed, or has a quote that is not doubled');
      if (cells.every((cell) => !cell.trim()) || (cells.length === names.length && cells.join() === names.join()))
        return;
      if (cells.slice(0, width).some((cell) => /^ +"[^"]*$/.test(cell) && raw.includes(delimiter + cell)))
        refuse(where, 'a space stands before a quoted value. Remove it');
      if (cells.slice(width).some((cell) => cell.trim()))
        refuse(where, `it has more values than the header has columns. Quote a value that holds a "${delimiter}"`);
      const fields = names.slice(0, width).map((name, index) => [name, unpadded(cells[index] ?? '', raw)]);
      if (rows.push({ where, value: Object.fromEntries(fields) }) > limits.cases) parser.abort();
    },
  });
  return rows;
}

/** After `a, "b"` the parser takes the quotes as part of the value, since a space came first. */
function unpadded(cell: string, row: string): string {
  const quoted = row.includes(cell) ? /^ +"((?:[^"]|"")*)" *$/.exec(cell)?.[1] : undefined;
  return quoted?.replaceAll('""', '"') ?? cell;
}
