import { format, isValidFormat } from 'numfmt';
import readSheets from 'read-excel-file/node';
import { damaged } from '../refusals.js';
import { checkArchive } from './archive.js';
import { fillDown } from './merged-cells.js';
import { tableText } from './table.js';
import { type Layout, sheetsOf } from './workbook.js';

const dayZero = Date.UTC(1899, 11, 30);

/** Excel stores 0.3 as 0.30000000000000004 and shows 15 digits. Whole numbers may be ids, and keep them all. */
function parseNumber(stored: string): string {
  return /^-?\d+$/.test(stored) ? stored : String(Number(Number(stored).toPrecision(15)));
}

function cellText(cell: unknown): string {
  if (typeof cell === 'string') return cell;
  if (!(cell instanceof Date)) return typeof cell === 'boolean' ? String(cell) : '';
  const time = Math.round(cell.getTime() / 1000) * 1000;
  const moment = new Date(time).toISOString().slice(0, 19).replace('T', ' ');
  // A time of day, or a duration such as 36:00, is stored as a moment soon after Excel's day zero.
  if (time < dayZero || moment >= '1901') return moment.replace(' 00:00:00', '');
  return String(Math.floor((time - dayZero) / 3_600_000)).padStart(2, '0') + moment.slice(13);
}

function shown(number: string, pattern: string): string {
  // The library would round a longer id.
  if (Math.abs(Number(number)) > Number.MAX_SAFE_INTEGER) return number;
  return isValidFormat(pattern) ? format(pattern, Number(number)) : number;
}

function rowsOf(data: readonly unknown[][], { formatted, uncalculated, merged }: Layout): string[][] {
  const rows = data.map((row) => row.map(cellText));
  for (const { row, column, format: pattern } of formatted) {
    const number = data[row]?.[column];
    if (typeof number === 'string') (rows[row] ??= [])[column] = shown(number, pattern);
  }
  for (const { row, column } of uncalculated) (rows[row] ??= [])[column] = '(not calculated)';
  // The reader of cells drops the empty rows and columns at the end, so those put back can leave holes.
  const whole = Array.from(rows, (row?: (string | undefined)[]) => Array.from(row ?? [], (cell) => cell ?? ''));
  return fillDown(whole, merged);
}

/** Each visible sheet under its name, with one line for each row. `unread` is filled with what is missing. */
export async function readXlsx(bytes: Buffer, unread: string[] = []): Promise<string> {
  try {
    checkArchive(bytes);
    const sheets = sheetsOf(bytes);
    const cells = await readSheets(bytes, { parseNumber });
    const tables = sheets.flatMap(({ name, layout }, at) => {
      if (!layout) {
        unread.push(`the sheet "${name}" is hidden`);
        return [];
      }
      const { length } = layout.uncalculated;
      const formulas = length === 1 ? '1 formula' : `${length} formulas`;
      if (length)
        unread.push(`the sheet "${name}" has ${formulas} with no saved value. Save it from Excel or LibreOffice`);
      const table = tableText(rowsOf(cells[at]?.data ?? [], layout));
      return table ? `# ${name}\n\n${table}` : [];
    });
    return tables.join('\n\n');
  } catch (cause) {
    return damaged('XLSX file')(cause);
  }
}
