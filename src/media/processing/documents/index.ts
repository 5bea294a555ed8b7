import { docx, pdf, xlsx } from '../media-types.js';
import { invalid, tooLarge } from '../refusals.js';

const maxCharacters = 10_000_000;

async function readFormat(bytes: Buffer, mediaType: string): Promise<string> {
  if (mediaType === pdf) return (await import('./pdf.js')).readPdf(bytes);
  if (mediaType === docx) return (await import('./docx.js')).readDocx(bytes);
  if (mediaType === xlsx) return (await import('./xlsx.js')).readXlsx(bytes);
  if (!/^text\/|^application\/json$/.test(mediaType)) {
    throw invalid(`No text can be read from ${mediaType}. Send PDF, DOCX, XLSX, HTML, CSV, JSON, Markdown or text.`);
  }
  const text = (await import('./text.js')).readText(bytes);
  return mediaType === 'text/html' ? (await import('./html.js')).readHtml(text) : text;
}

export async function readDocument(bytes: Buffer, mediaType: string): Promise<string> {
  const text = await readFormat(bytes, mediaType);
  if (!text.trim()) throw invalid('The document has no text.');
  if (text.length > maxCharacters)
    throw tooLarge(`The document has over ${maxCharacters} characters. Send a part of it.`);
  return text.trimEnd();
}
