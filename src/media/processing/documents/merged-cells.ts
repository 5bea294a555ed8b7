/** From 0, of an address such as `B7`. */
export const columnOf = (address: string): number =>
  Array.from(address.replace(/\d+$/, '')).reduce((sum, letter) => sum * 26 + parseInt(letter, 36) - 9, 0) - 1;

/** Repeats each merged cell in the rows that it spans, so that a row means the same in any chunk. */
export function fillDown(rows: string[][], ranges: readonly string[]): string[][] {
  for (const range of ranges) {
    const [, letters = '', first = 0, last = 0] = /^([A-Z]{1,3})(\d+):[A-Z]+(\d+)$/.exec(range) ?? [];
    const column = columnOf(letters);
    const text = rows[Number(first) - 1]?.[column];
    if (text) for (const row of rows.slice(Number(first), Number(last))) if (row.some(Boolean)) row[column] ||= text;
  }
  return rows;
}
