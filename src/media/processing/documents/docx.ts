import mammoth from 'mammoth';
import { damaged } from '../refusals.js';
import { checkArchive } from './archive.js';
import { readHtml } from './html.js';

const styleMap = ["p[style-name='Title'] => h1:fresh"];

export async function readDocx(buffer: Buffer, pictures?: Buffer[]): Promise<string> {
  const convertImage = mammoth.images.imgElement(async (image) => {
    pictures?.push(await image.readAsBuffer());
    return { src: '' };
  });
  const options = { convertImage, styleMap, externalFileAccess: false, includeEmbeddedStyleMap: false };
  try {
    checkArchive(buffer);
    return readHtml((await mammoth.convertToHtml({ buffer }, options)).value);
  } catch (cause) {
    return damaged('DOCX file')(cause);
  }
}
