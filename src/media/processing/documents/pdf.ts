import { type PDFiumDocument, PDFiumLibrary, type PDFiumPage } from '@hyzyla/pdfium';
import { damaged, invalid, tooLarge } from '../refusals.js';
import { pageText } from './pdf-lines.js';
import { close, draw, pictures } from './pdf-page.js';

export interface Page {
  readonly number: number;
  readonly count: number;
  readonly text: string;
  /** Why the page, or the scanned part of it, is missing from `text`. */
  readonly unread?: string;
  /** Draws the figures whose digests are `wanted`. Only until the next page is asked for. */
  readonly figures: (wanted: (digest: string) => boolean) => Promise<Buffer[]>;
}

const maxPages = 2000;
const ocrMs = 40_000;

let library: Promise<PDFiumLibrary> | undefined;

async function open(bytes: Buffer): Promise<PDFiumDocument> {
  return (await (library ??= PDFiumLibrary.init())).loadDocument(bytes).catch((cause: unknown) => {
    if (/password|security/i.test(String(cause)))
      throw invalid('The PDF is encrypted. Remove its password and send it again.');
    return damaged('PDF')(cause);
  });
}

/** Empty when it is junk: a font without a map to Unicode gives glyph numbers, control codes or private characters. */
function textLayer(page: PDFiumPage): string {
  const text = pageText(page);
  const sound = text.replace(/\(cid:\d+\)|[^\P{Cc}\n\t]|[\p{Co}\p{Cn}\uFFFD]/gu, '');
  return sound.length < text.length * 0.8 ? '' : sound;
}

const pictureShare = (page: PDFiumPage): number => pictures(page).reduce((sum, { share }) => sum + share, 0);

async function readPage(page: PDFiumPage, ocrUntil: number): Promise<Pick<Page, 'text' | 'unread'>> {
  const layer = textLayer(page);
  // A scan may carry a typed header or stamp, so a little text does not prove that the page was read.
  const scanned = layer ? layer.length < 500 && pictureShare(page) > 0.2 : page.getObjectCount() > 0;
  if (!scanned || Date.now() >= ocrUntil) {
    close(page);
    return scanned ? { text: layer, unread: 'it is scanned, and the time for OCR ran out' } : { text: layer };
  }
  const text = await (await import('../ocr.js')).legibleText(await draw(page));
  if (!text) return { text: layer, unread: 'OCR found no legible text' };
  const known = layer.replace(/\s/g, '');
  const added = text.split('\n').filter((line) => !line || !known.includes(line.replace(/\s/g, '')));
  return { text: [layer, ...added].join('\n').trim() };
}

/** Each page from its text layer, else by OCR, which starts on no further page after the time `ocrUntil`. */
export async function* pdfPages(bytes: Buffer, ocrUntil = Infinity, first = 1): AsyncGenerator<Page> {
  const document = await open(bytes);
  try {
    const count = document.getPageCount();
    if (count > maxPages)
      throw tooLarge(`The PDF has ${count} pages, and the limit is ${maxPages}. Send a part of it.`);
    for (let number = first; number <= count; number++) {
      const page = await readPage(document.getPage(number - 1), ocrUntil).catch((cause: unknown) => {
        if (!/Failed to load/.test(String(cause))) throw cause;
        return { text: '', unread: 'it is damaged' };
      });
      const figures: Page['figures'] = async (wanted) =>
        (await import('./pdf-figures.js')).figuresOf(document.getPage(number - 1), wanted);
      yield { number, count, figures, ...page };
    }
  } finally {
    document.destroy();
  }
}

export async function readPdf(bytes: Buffer, ocrUntil = Date.now() + ocrMs): Promise<string> {
  const pages: string[] = [];
  let found = false;
  for await (const { number, text, unread } of pdfPages(bytes, ocrUntil)) {
    found ||= text !== '';
    const note = unread ? ` was not ${text ? 'fully ' : ''}read: ${unread}` : '';
    pages.push(`[Page ${number}${note}]\n${text}`.trim());
  }
  if (!found) throw invalid('The PDF has no text: its pages are blank, or OCR could not read them.');
  return pages.join('\n\n');
}
