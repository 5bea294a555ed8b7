import readSheets from 'read-excel-file/node';
import { damaged } from '../refusals.js';
import { checkArchive } from './archive.js';
import { fillDown, mergedRanges } from './merged-cells.js';
import { tableText } from './table.js';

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
