export type Block =
  | { readonly type: 'heading'; readonly text: string; readonly level: number }
  | { readonly type: 'table' | 'prose'; readonly text: string };

/** The line of dashes under the header of a Markdown table. */
export const isRule = (line = ''): boolean => /^[\s|:-]+$/.test(line) && line.includes('|') && line.includes('-');

const isRow = (line: string): boolean => /^\s*\|/.test(line);
const fenceOf = (line: string): string | undefined => /^\s*(`{3,}(?=[^`]*$)|~{3,})/.exec(line)?.[1];
const hashes = /^ {0,3}(#{1,6})[ \t]+\S/;

/** The headings, tables, code and paragraphs of Markdown. Every line that is not blank is in one of them. */
export function* blocksOf(text: string): Generator<Block> {
  const lines = text.split(/\r\n?|\n/);
  const startsTable = (line: string, at: number): boolean =>
    isRow(line) || (line.includes('|') && isRule(lines[at + 1]));
  let start = 0;
  /** Takes the first line, and those after it up to one that `ends` the block. */
  const take = (ends: (line: string, at: number) => boolean): string => {
    const from = start++;
    while (start < lines.length && !ends(lines[start] ?? '', start)) start++;
    return lines.slice(from, start).join('\n');
  };

  while (start < lines.length) {
    const [first, line = '', below = ''] = [start, lines[start], lines[start + 1]];
    const [fence, heading] = [fenceOf(line), hashes.exec(line)];
    if (!line.trim()) start++;
    else if (fence) {
      yield { type: 'prose', text: take((_, at) => at > first + 1 && !!lines[at - 1]?.trimStart().startsWith(fence)) };
    } else if (heading) {
      const [, marks = ''] = heading;
      yield { type: 'heading', text: take(() => true), level: marks.length };
    } else if (startsTable(line, first)) {
      yield { type: 'table', text: take((next) => !next.includes('|') || hashes.test(next)) };
    } else if (/^(={3,}|-{3,})\s*$/.test(below)) {
      const level = below.startsWith('=') ? 1 : 2;
      yield { type: 'heading', text: take((_, at) => at > first + 1), level };
    } else {
      const ends = (next: string, at: number): boolean =>
        !next.trim() || hashes.test(next) || !!fenceOf(next) || startsTable(next, at);
      yield { type: 'prose', text: take(ends) };
    }
  }
}
