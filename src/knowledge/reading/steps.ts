// Runs in a reader process.
import { stripVTControlCharacters } from 'node:util';
import type { Media } from '../../core/media.js';
import { type Findings, readAnyText } from '../../media/processing/documents/index.js';
import { inspect } from '../../media/processing/inspect.js';
import { pdf } from '../../media/processing/media-types.js';
import { Figures } from './figures.js';
import { split } from './split.js';
import type { Chunk, Content, Splitting } from './types.js';

export interface StepsInput extends Splitting {
  readonly content: Content;
  /** How many steps an earlier reading has taken. */
  readonly skip: number;
  /** The digests of the figures that it met. Absent when no figures are wanted. */
  readonly figures?: readonly string[];
}

/** A page, some chunks of a text without pages, or a figure. The same file always gives the same steps. */
export interface Step {
  readonly page?: number;
  readonly pages?: number;
  readonly chunks?: readonly Chunk[];
  readonly unread?: string;
  readonly images?: readonly Media[];
  /** Why a figure is missing from `images`. */
  readonly lost?: string;
  readonly digests?: readonly string[];
}

const chunksPerStep = 64;

/** A line of Chinese prose ends in the middle of a word, which a search would then miss. Short lines are titles or cells. */
const unwrapped = (text: string): string => text.replace(/\n(?<=[^\s\0-~]{12}\p{sc=Han}\n)(?=\p{sc=Han})/gu, '');

async function* pdfSteps(bytes: Buffer, input: StepsInput, figures?: Figures): AsyncGenerator<Step, undefined> {
  const { pdfPages } = await import('../../media/processing/documents/pdf.js');
  for await (const page of pdfPages(bytes, Infinity, input.skip + 1)) {
    const chunks = [...split(unwrapped(page.text), input)].map((chunk) => ({ ...chunk, page: page.number }));
    const found = await figures?.collect(page.figures);
    yield { page: page.number, pages: page.count, chunks, unread: page.unread, ...found };
  }
}

/** A scanner or a fax puts many pages in one TIFF file. */
async function* imageSteps(media: Media, input: StepsInput, figures?: Figures): AsyncGenerator<Step, undefined> {
  const { default: sharp } = await import('sharp');
  const { imageForOcr } = await import('../../media/processing/images.js');
  const { legibleText } = await import('../../media/processing/ocr.js');
  const { pages = 1 } = media.mediaType === 'image/tiff' ? await sharp(media.bytes).metadata() : {};
  for (let page = input.skip + 1; page <= pages; page++) {
    const bytes =
      page > 1
        ? await sharp(media.bytes, { page: page - 1, autoOrient: true })
            .png()
            .toBuffer()
        : media.bytes;
    const text = await legibleText(await imageForOcr({ ...media, bytes }));
    const chunks = [...split(unwrapped(text), input)];
    if (pages === 1) yield { chunks, ...(await figures?.collect(() => Promise.resolve([bytes]))) };
    else {
      const unread = text ? undefined : 'OCR found no legible text';
      yield { page, pages, chunks: chunks.map((chunk) => ({ ...chunk, page })), unread };
    }
  }
}

/** Many programs write all but ASCII as escapes, which no search would match. */
function unescaped(json: string): string {
  return json.replace(/\\\\|\\u(?!00[0-7])([\da-f]{4})/gi, (escape, code?: string) =>
    code ? String.fromCharCode(parseInt(code, 16)) : escape,
  );
}

/** A page's title is outside its body, and may be all that says what it is about. */
async function withTitle(text: string, page: Buffer): Promise<string> {
  const { htmlTitle } = await import('../../media/processing/documents/html.js');
  const { readText } = await import('../../media/processing/documents/text.js');
  const title = htmlTitle(readText(page).slice(0, 100_000));
  return text.trim() && !text.includes(title) ? `# ${title}\n\n${text}` : text;
}

async function textOf({ bytes, mediaType }: Media, findings: Findings): Promise<string> {
  const text = stripVTControlCharacters(await readAnyText(bytes, mediaType, findings));
  if (mediaType === 'application/json') return unescaped(text);
  if (/^text\/(csv|tab-separated-values)$/.test(mediaType)) {
    return (await import('../../media/processing/documents/csv.js')).readCsv(text);
  }
  return mediaType === 'text/html' ? withTitle(text, bytes) : text;
}

function* textSteps(text: string, splitting: Splitting): Generator<Step> {
  let chunks: Chunk[] = [];
  for (const chunk of split(text, splitting)) {
    if (chunks.push(chunk) < chunksPerStep) continue;
    yield { chunks };
    chunks = [];
  }
  yield { chunks };
}

export async function* stepsOf(input: StepsInput): AsyncGenerator<Step, undefined> {
  const { content } = input;
  const figures = input.figures && new Figures(input.figures);
  const source = 'text' in content ? content : await inspect(content.bytes, content);
  if ('bytes' in source && source.mediaType === pdf) return yield* pdfSteps(source.bytes, input, figures);
  if ('bytes' in source && source.kind === 'image') return yield* imageSteps(source, input, figures);

  const [pictures, omissions]: [Buffer[], string[]] = [[], []];
  const text =
    'text' in source ? source.text : await textOf(source, { pictures: figures && pictures, unread: omissions });
  let taken = 0;
  for (const step of textSteps(text, input)) if (++taken > input.skip) yield step;
  for (const unread of omissions) if (++taken > input.skip) yield { unread };
  for (const picture of pictures) if (figures && ++taken > input.skip) yield await figures.embedded(picture);
}
