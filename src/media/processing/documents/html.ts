import { compile, type FormatCallback } from 'html-to-text';

/** One line for each row, so that a value stays beside its label. */
const row: FormatCallback = (element, walk, builder) => {
  builder.openBlock({ leadingLineBreaks: 1 });
  for (const cell of element.children.filter(({ name }) => name === 'td' || name === 'th')) {
    builder.addInline('| ');
    // Word wraps the text of every cell in paragraphs.
    for (const child of cell.children) {
      walk(child.name === 'p' ? child.children : [child], builder);
      if (child.name === 'p') builder.addInline(' ');
    }
    builder.addInline(' ');
  }
  builder.addInline('|');
  builder.closeBlock({ trailingLineBreaks: 1 });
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
  formatters: { row, markdownHeading: heading, picture },
  selectors: [
    ...[1, 2, 3, 4, 5, 6].map((level) => ({ selector: `h${level}`, format: 'markdownHeading' })),
    { selector: 'table', format: 'block', options: { leadingLineBreaks: 2, trailingLineBreaks: 2 } },
    { selector: 'tr', format: 'row' },
    { selector: 'img', format: 'picture' },
    { selector: 'a', options: { hideLinkHrefIfSameAsText: true } },
  ],
});
