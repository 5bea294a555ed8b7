const oneLine = (cell: string): string => cell.replace(/\s+/g, ' ').trim().replaceAll('|', '\\|');

/** Markdown's rows, without the empty ones, and without the empty cells that end a row. */
export function tableText(rows: readonly (readonly string[])[]): string {
  return rows
    .flatMap((row) => {
      const cells = row.map(oneLine);
      const width = cells.findLastIndex(Boolean) + 1;
      return width ? `| ${cells.slice(0, width).join(' | ')} |` : [];
    })
    .join('\n');
}
