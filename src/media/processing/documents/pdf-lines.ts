import type { PDFiumPage } from '@hyzyla/pdfium';
import { filled, inside } from './pdf-page.js';

/** The page's characters in their order, with the line ends and spaces that their boxes show. */
function textByPosition(page: PDFiumPage): string {
  const { module, pageIdx } = inside(page);
  const characters = module._FPDFText_LoadPage(pageIdx);
  let [text, lastRight, lastMiddle] = ['', 0, Infinity];
  for (let at = 0, count = module._FPDFText_CountChars(characters); at < count; at++) {
    if (module._FPDFText_IsGenerated(characters, at)) continue;
    const box = filled(page, 16, (pointer) => module._FPDFText_GetLooseCharBox(characters, at, pointer));
    const [left = 0, top = 0, right = 0, bottom = 0] = new Float32Array(box.buffer);
    const [height, middle] = [top - bottom, (top + bottom) / 2];
    if (Math.abs(middle - lastMiddle) > height / 2) text += '\n';
    else if (left - lastRight > height / 10) text += ' ';
    text += String.fromCodePoint(module._FPDFText_GetUnicode(characters, at));
    [lastRight, lastMiddle] = [right, middle];
  }
  module._FPDFText_ClosePage(characters);
  return text;
}

const linesOf = (text: string): string[] => text.trim().split(/\r\n?|\n/);

/**
 * PDFium takes a page that is tall and narrow, such as one of a long table, for vertical writing. Where each character
 * is placed by itself, as Chromium prints some fonts, it then gives a line for each.
 */
export function pageText(page: PDFiumPage): string {
  const lines = linesOf(page.getText());
  const shredded = lines.filter((line) => line.trim().length === 1).length > lines.length / 2;
  const placed = shredded ? linesOf(textByPosition(page)) : lines;
  return (placed.length < lines.length ? placed : lines).join('\n');
}
