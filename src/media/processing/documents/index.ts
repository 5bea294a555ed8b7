import { docx, pdf, xlsx } from '../media-types.js';
import { invalid, tooLarge } from '../refusals.js';

const maxCharacters = 10_000_000;

async function readFormat(bytes: Buffer, mediaType: string, pictures?: Buffer[]): Promise<string> {
  if (mediaType === pdf) return (await import('./pdf.js')).readPdf(bytes);
  if (mediaType === docx) return (await import('./docx.js')).readDocx(bytes, pictures);
  if (mediaType === xlsx) return (await import('./xlsx.js')).readXlsx(bytes);
  if (!/^text\/|^application\/json$/.test(mediaType)) {
    const format = mediaType === 'application/x-cfb' ? 'an old Office file (.doc, .xls, .ppt)' : mediaType;
    throw invalid(`No text can be read from ${format}. Send PDF, DOCX, XLSX, HTML, CSV, JSON, Markdown or text.`);
  }
  const text = (await import('./text.js')).readText(bytes);
  return mediaType === 'text/html' ? (await import('./html.js')).readHtml(text) : text;
}

/** May be empty. `pictures` is filled with those of a DOCX file. */
export async function readAnyText(bytes: Buffer, mediaType: string, pictures?: Buffer[]): Promise<string> {
  const text = await readFormat(bytes, mediaType, pictures);
  if (text.length > maxCharacters)
    throw tooLarge(`The document has over ${maxCharacters} characters. Send a part of it.`);
  return text.trimEnd();
}

export async function readDocument(bytes: Buffer, mediaType: string): Promise<string> {
  const text = await readAnyText(bytes, mediaType);
  if (!text) throw invalid('The document has no text.');
  return text;
}
