import { strFromU8, unzipSync } from 'fflate';

const tags = (xml: string, name: string): string[] => xml.match(new RegExp(`<(\\w+:)?${name}\\s[^<>]*>`, 'g')) ?? [];

const attribute = (tag: string, name: string): string => new RegExp(`\\s${name}=["']([^"']*)`).exec(tag)?.[1] ?? '';

function part(bytes: Buffer, path: string): string {
  const found = unzipSync(bytes, { filter: ({ name }) => name === path })[path];
  return found ? strFromU8(found) : '';
}

/** The merged ranges, such as `A2:A9`, of each sheet in the workbook's order. The reader of cells leaves them out. */
export function mergedRanges(bytes: Buffer): string[][] {
  const links = tags(part(bytes, 'xl/_rels/workbook.xml.rels'), 'Relationship');
  const targets = new Map(links.map((link) => [attribute(link, 'Id'), attribute(link, 'Target')]));
  return tags(part(bytes, 'xl/workbook.xml'), 'sheet').map((sheet) => {
    const path = targets.get(attribute(sheet, '\\w+:id'))?.replace(/^(\/xl\/)?/, 'xl/') ?? '';
    return tags(part(bytes, path), 'mergeCell').map((merge) => attribute(merge, 'ref'));
  });
}

/** Repeats each merged cell in the rows that it spans, so that a row means the same in any chunk. */
export function fillDown(rows: string[][], ranges: readonly string[] = []): string[][] {
  for (const range of ranges) {
    const [, letters = '', first = 0, last = 0] = /^([A-Z]{1,3})(\d+):[A-Z]+(\d+)$/.exec(range) ?? [];
    const column = Array.from(letters).reduce((sum, letter) => sum * 26 + parseInt(letter, 36) - 9, 0) - 1;
    const text = rows[Number(first) - 1]?.[column];
    if (text) for (const row of rows.slice(Number(first), Number(last))) if (row.some(Boolean)) row[column] ||= text;
  }
  return rows;
}
