import { isRule } from './blocks.js';
import { packed, piecesOf, sizeOf } from './prose.js';

const rowsToJudge = 10;

const cellsOf = (row: string): string[] =>
  row
    .trim()
    .replace(/^\|/, '')
    .split(/(?<!\\)\|/)
    .map((cell) => cell.trim());

/** The row that names the columns: the one above the rule, or else the first that is too full to be a title. */
function headerOf(rows: readonly string[]): number {
  if (isRule(rows[1])) return 0;
  const filled = rows.slice(0, rowsToJudge).map((row) => cellsOf(row).filter(Boolean).length);
  const fullest = Math.max(...filled);
  return Math.max(
    0,
    filled.findIndex((count) => count > fullest / 2),
  );
}

/** For a row that does not fit beside its header: each value under its column's name, in as many texts as it takes. */
function* labelled(row: string, names: readonly string[], room: number): Generator<string, void, void> {
  const pieces = cellsOf(row).flatMap((value, column) => {
    const name = names[column];
    const label = name && sizeOf(name) < room / 3 ? `${name}: ` : '';
    const parts = value ? [...piecesOf(value, room - sizeOf(label))].map((text) => ({ text })) : [];
    return [...packed(parts, room - sizeOf(label), 0)].map((part) => ({ text: `${label}${part}\n` }));
  });
  // The first value usually says what the row is about.
  const [first, ...rest] = pieces;
  const key = first && rest.length && rest.every(({ text }) => sizeOf(first.text + text) <= room) ? first.text : '';
  if (!key || sizeOf(key) > room / 3) return yield* packed(pieces, room, 0);
  for (const text of packed(rest, room - sizeOf(key), 0)) yield key + text;
}

/** Texts within `room` of whole rows, each under the table's titles and header. */
export function* splitTable(table: string, room: number): Generator<string, void, void> {
  const rows = table.split('\n');
  const header = headerOf(rows);
  const names = cellsOf(rows[header] ?? '');
  // A row without digits above rows with them holds units, or the lower half of the header.
  const [second, ...below] = rows.slice(header + 1, header + 4).map((row) => /\d/.test(row));
  const more = isRule(rows[1]) || (!second && below.length === 2 && below.every(Boolean));
  const head = rows.splice(0, header + (more ? 2 : 1)).join('\n');
  const left = room - sizeOf(head) - 1;
  const fits = (row: string): boolean => sizeOf(row) <= left;
  if (!rows.some(fits))
    yield* packed(
      [...piecesOf(head, room)].map((text) => ({ text })),
      room,
      0,
    );
  for (let start = 0, end = 0; end <= rows.length; end++) {
    const row = rows[end];
    if (row !== undefined && fits(row)) continue;
    const run = rows.slice(start, end).map((text) => ({ text: `${text}\n` }));
    for (const text of packed(run, left, 0)) yield `${head}\n${text}`;
    if (row !== undefined) yield* labelled(row, names, room);
    start = end + 1;
  }
}
