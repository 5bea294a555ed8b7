import { compile, type DomNode, type FormatCallback } from 'html-to-text';
import { tableText } from './table.js';

const maxSpan = 100;

const named = ({ children }: DomNode, names: RegExp): DomNode[] => children.filter(({ name = '' }) => names.test(name));

const rowsOf = (parent: DomNode): DomNode[] =>
  named(parent, /^(tr|thead|tbody|tfoot)$/).flatMap((child) => (child.name === 'tr' ? child : rowsOf(child)));

const holds = ({ children = [] }: Partial<DomNode>, names: RegExp): boolean =>
  children.some((child) => names.test(child.name ?? '') || holds(child, names));

function span(cell: DomNode, attribute: 'rowspan' | 'colspan'): number {
  return Math.max(1, Number((cell.attribs as Record<string, string>)[attribute]) || 1);
}

/** A cell that spans rows is repeated in each, so that every value stays in its column and beside its label. */
function grid(rows: readonly DomNode[], textOf: (cell: DomNode) => string): string[][] {
  const lines = rows.map((): (string | undefined)[] => []);
  rows.forEach((row, at) => {
    let column = 0;
    for (const cell of named(row, /^t[dh]$/)) {
      while (lines[at]?.[column] !== undefined) column++;
      const [text, width] = [textOf(cell), Math.min(span(cell, 'colspan'), maxSpan)];
      for (const line of lines.slice(at, at + span(cell, 'rowspan'))) {
        for (let offset = 0; offset < width; offset++) line[column + offset] = offset ? '' : text;
      }
    }
  });
  return lines.map((line) => Array.from(line, (text) => text ?? ''));
}

/** One line for each row, unless the table only lays out a page. */
const table: FormatCallback = (element, walk, builder) => {
  const textOf = (cell: DomNode): string => {
    let text = '';
    builder.openBlock({ leadingLineBreaks: 0 });
    walk(cell.children, builder);
    builder.closeBlock({ trailingLineBreaks: 0, blockTransform: (block) => ((text = block), '') });
    return text;
  };
  const rows = rowsOf(element);
  const stray = named(element, /^(?!(tr|thead|tbody|tfoot|caption|col|colgroup)$)./).length > 0;
  const layout = stray || holds(element, rows.length > 1 ? /^table$/ : /^(table|h\d|pre)$/);
  builder.openBlock({ leadingLineBreaks: 2 });
  if (layout) walk(element.children, builder);
  const cells = layout ? [] : [...named(element, /^caption$/).map((cell) => [textOf(cell)]), ...grid(rows, textOf)];
  builder.closeBlock({ trailingLineBreaks: 2, blockTransform: (text) => (layout ? text : tableText(cells)) });
};

/** Fenced, or a comment in it would pass for a heading. */
const code: FormatCallback = (element, walk, builder) => {
  builder.openBlock({ isPre: true, leadingLineBreaks: 2 });
  walk(element.children, builder);
  builder.closeBlock({ trailingLineBreaks: 2, blockTransform: (text) => `\`\`\`\n${text.trimEnd()}\n\`\`\`` });
};

const heading: FormatCallback = (element, walk, builder) => {
  builder.openBlock({ leadingLineBreaks: 2 });
  builder.addInline(`${'#'.repeat(Number(element.name?.slice(1)))} `);
  walk(element.children, builder);
  builder.closeBlock({ trailingLineBreaks: 2 });
};

const picture: FormatCallback = (element, _walk, builder) => {
  const { alt } = element.attribs as { alt?: string };
  builder.addInline(alt ? `[image: ${alt}]` : '');
};

/** Text with Markdown's headings and table rows. */
export const readHtml: (html: string) => string = compile({
  wordwrap: false,
  limits: { maxInputLength: Infinity },
  formatters: { rows: table, code, markdownHeading: heading, picture },
  selectors: [
    ...[1, 2, 3, 4, 5, 6].map((level) => ({ selector: `h${level}`, format: 'markdownHeading' })),
    ...['td', 'th', 'dt', 'dd'].map((selector) => ({ selector, format: 'block' })),
    { selector: 'table', format: 'rows' },
    { selector: 'pre', format: 'code' },
    { selector: 'img', format: 'picture' },
    { selector: 'a', options: { hideLinkHrefIfSameAsText: true } },
  ],
});

/** Empty when the page has none. */
export const htmlTitle: (html: string) => string = compile({
  wordwrap: false,
  baseElements: { selectors: ['html > title', 'head > title'], returnDomByDefault: false },
  limits: { maxBaseElements: 1 },
});
