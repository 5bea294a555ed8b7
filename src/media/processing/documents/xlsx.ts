import readSheets from 'read-excel-file/node';
import { damaged } from '../refusals.js';
import { checkArchive } from './archive.js';
import { fillDown, mergedRanges } from './merged-cells.js';
import { tableText } from './table.js';

/** Excel stores 0.3 as 0.30000000000000004 and shows 15 digits. Whole numbers may be ids, and keep them all. */
function parseNumber(stored: string): string {
  return /^-?\d+$/.test(stored) ? stored : String(Number(Number(stored).toPrecision(15)));
}

function cellText(cell: unknown): string {
  if (typeof cell === 'string') return cell;
  if (!(cell instanceof Date)) return typeof cell === 'boolean' ? String(cell) : '';
  const moment = new Date(Math.round(cell.getTime() / 1000) * 1000).toISOString().slice(0, 19).replace('T', ' ');
  // A time of day alone is stored as a moment on Excel's day zero.
  return moment.startsWith('1899-') ? moment.slice(11) : moment.replace(' 00:00:00', '');
}

/** Each sheet under its name, with one line for each row. A formula gives the value that was saved with it. */
export async function readXlsx(bytes: Buffer): Promise<string> {
  try {
    checkArchive(bytes);
    const sheets = await readSheets(bytes, { parseNumber });
    const merged = mergedRanges(bytes);
    const tables = sheets.flatMap(({ sheet, data }, at) => {
      const rows = data.map((row) => row.map(cellText));
      const table = tableText(fillDown(rows, merged[at]));
      return table ? `# ${sheet}\n\n${table}` : [];
    });
    return tables.join('\n\n');
  } catch (cause) {
    return damaged('XLSX file')(cause);
  }
}
