// What the reader of cells leaves out: hidden sheets, merged ranges, number formats and formulas.
import { strFromU8, unzipSync } from 'fflate';
import { type Handler, Parser } from 'htmlparser2';
import { columnOf } from './merged-cells.js';

type Attributes = Readonly<Record<string, string | undefined>>;

/** A row and a column count from 0. */
interface Cell {
  readonly row: number;
  readonly column: number;
}

export interface Layout {
  /** Such as `A2:A9`. */
  readonly merged: string[];
  /** The numbers that are shown as percentages or with leading zeros. */
  readonly formatted: (Cell & { readonly format: string })[];
  /** The formulas that have no saved value. */
  readonly uncalculated: Cell[];
}

const builtInFormats = [
  ['9', '0%'],
  ['10', '0.00%'],
] as const;

const unprefixed = (name: string): string => name.slice(name.indexOf(':') + 1);

function scan(bytes: Buffer, path: string, handler: Partial<Handler>): void {
  const found = unzipSync(bytes, { filter: ({ name }) => name === path })[path];
  if (found) new Parser(handler, { xmlMode: true }).end(strFromU8(found));
}

/** The attributes of each `child` directly within a `parent`. */
function elements(bytes: Buffer, path: string, parent: string, child: string): Attributes[] {
  const [found, open]: [Attributes[], string[]] = [[], []];
  scan(bytes, path, {
    onopentag(name, attributes) {
      if (open.at(-1) === parent && unprefixed(name) === child) found.push(attributes);
      open.push(unprefixed(name));
    },
    onclosetag: () => open.pop(),
  });
  return found;
}

/** For each cell style, its format if that changes what a number says. Others only round or adorn it. */
function tellingFormats(bytes: Buffer, path: string): (string | undefined)[] {
  const codes = new Map<string | undefined, string>(builtInFormats);
  for (const { numFmtId, formatCode = '' } of elements(bytes, path, 'numFmts', 'numFmt')) {
    if (/%|^[^.,]*0[^.,;]*0/.test(formatCode.slice(0, 255).replace(/\[.*?]|"[^"%]*"/g, '')))
      codes.set(numFmtId, formatCode);
  }
  return elements(bytes, path, 'cellXfs', 'xf').map(({ numFmtId }) => codes.get(numFmtId));
}

function layoutOf(bytes: Buffer, path: string, formats: readonly (string | undefined)[]): Layout {
  const layout: Layout = { merged: [], formatted: [], uncalculated: [] };
  let [row, column, open] = [-1, -1, ''];
  let cell: { attributes: Attributes; formula?: boolean; saved?: boolean } = { attributes: {} };
  scan(bytes, path, {
    onopentag(name, attributes: Attributes) {
      const { r: address, ref: range } = attributes;
      open = unprefixed(name);
      if (open === 'row') [row, column] = [address ? Number(address) - 1 : row + 1, -1];
      else if (open === 'c') [cell, column] = [{ attributes }, address ? columnOf(address) : column + 1];
      else if (open === 'f') cell.formula = true;
      // An empty text is a result too.
      else if (open === 'is' || (open === 'v' && cell.attributes.t === 'str')) cell.saved = true;
      else if (open === 'mergeCell' && range) layout.merged.push(range);
    },
    ontext: () => (cell.saved ||= open === 'v'),
    onclosetag(name) {
      open = '';
      if (unprefixed(name) !== 'c') return;
      const { s: style = 0, t: type = 'n' } = cell.attributes;
      const format = formats[Number(style)];
      if (cell.formula && !cell.saved) layout.uncalculated.push({ row, column });
      else if (cell.saved && format && type === 'n') layout.formatted.push({ row, column, format });
    },
  });
  return layout;
}

/** Each sheet in the workbook's order. A hidden one has no layout. */
export function sheetsOf(bytes: Buffer): { name: string; layout?: Layout }[] {
  const links = elements(bytes, 'xl/_rels/workbook.xml.rels', 'Relationships', 'Relationship');
  const pathOf = (link?: Attributes): string => link?.Target?.replace(/^(\/xl\/)?/, 'xl/') ?? '';
  const formats = tellingFormats(bytes, pathOf(links.find(({ Type }) => Type?.endsWith('/styles'))));
  return elements(bytes, 'xl/workbook.xml', 'sheets', 'sheet').map(({ name = '', state = 'visible', ...others }) => {
    if (state !== 'visible') return { name };
    const [, id] = Object.entries(others).find(([key]) => key.endsWith(':id')) ?? [];
    return { name, layout: layoutOf(bytes, pathOf(links.find(({ Id }) => Id === id)), formats) };
  });
}
