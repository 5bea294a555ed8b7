import { docx, pdf, xlsx } from '../media-types.js';
import { invalid, tooLarge } from '../refusals.js';

const maxCharacters = 10_000_000;

/** Lists for a reader to fill. */
export interface Findings {
  /** Of a DOCX file. */
  readonly pictures?: Buffer[];
  /** What is missing from the text of an XLSX file. */
  readonly unread?: string[];
}

async function readFormat(bytes: Buffer, mediaType: string, { pictures, unread }: Findings): Promise<string> {
  if (mediaType === pdf) return (await import('./pdf.js')).readPdf(bytes);
  if (mediaType === docx) return (await import('./docx.js')).readDocx(bytes, pictures);
  if (mediaType === xlsx) return (await import('./xlsx.js')).readXlsx(bytes, unread);
  if (!/^text\/|^application\/json$/.test(mediaType)) {
    const format = mediaType === 'application/x-cfb' ? 'an old Office file (.doc, .xls, .ppt)' : mediaType;
    throw invalid(`No text can be read from ${format}. Send PDF, DOCX, XLSX, HTML, CSV, JSON, Markdown or text.`);
  }
  const text = (await import('./text.js')).readText(bytes);
  return mediaType === 'text/html' ? (await import('./html.js')).readHtml(text) : text;
}

/** May be empty. */
export async function readAnyText(bytes: Buffer, mediaType: string, findings: Findings = {}): Promise<string> {
  const text = await readFormat(bytes, mediaType, findings);
  if (text.length > maxCharacters)
    throw tooLarge(`The document has over ${maxCharacters} characters. Send a part of it.`);
  return text.trimEnd();
}

export async function readDocument(bytes: Buffer, mediaType: string): Promise<string> {
  const text = await readAnyText(bytes, mediaType);
  if (!text) throw invalid('The document has no text.');
  return text;
}
