import mammoth from 'mammoth';
import { damaged } from '../refusals.js';
import { checkArchive } from './archive.js';
import { readHtml } from './html.js';

const options = {
  convertImage: mammoth.images.imgElement(() => Promise.resolve({ src: '' })),
  externalFileAccess: false,
  includeEmbeddedStyleMap: false,
};

export async function readDocx(buffer: Buffer): Promise<string> {
  try {
    checkArchive(buffer);
    return readHtml((await mammoth.convertToHtml({ buffer }, options)).value);
  } catch (cause) {
    return damaged('DOCX file')(cause);
  }
}
