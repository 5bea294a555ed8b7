import type { Media } from '../../core/media.js';
import { imageForOcr } from './images.js';
import { looksLikeInstructions } from './instructions.js';
import { read } from './readers.js';
import type { RecognizedText, Region } from './types.js';

export async function recognizeText(media: Media, region?: Region): Promise<RecognizedText> {
  const { text, confidence } = await read('ocr', await imageForOcr(media, region));
  return { text, confidence, looksLikeInstructions: looksLikeInstructions(text) };
}
