// Light on purpose: a gateway that sees only text never loads what is behind these functions.
import type { Media } from '../../core/media.js';
import type { Claimed, Frame, Image, RecognizedText, Region } from './types.js';

export type { Claimed, Frame, Image, RecognizedText, Region };

/** Finds the real type from the bytes, and refuses what is mislabelled, cut off or absurdly large. */
export async function inspect(bytes: Buffer, claimed: Claimed = {}): Promise<Media> {
  return (await import('./inspect.js')).inspect(bytes, claimed);
}

/** An upright, opaque JPEG without metadata. Only a very tall or wide image may exceed `maxSide`. */
export async function prepareImage(media: Media, options: { readonly maxSide?: number } = {}): Promise<Image> {
  return (await import('./images.js')).prepareImage(media, options.maxSide);
}

/** One region of the upright image, enlarged when it is small. */
export async function cropImage(media: Media, region: Region): Promise<Image> {
  return (await import('./images.js')).cropImage(media, region);
}

/** OCR in English and Chinese. */
export async function recognizeText(media: Media, options: { readonly region?: Region } = {}): Promise<RecognizedText> {
  return (await import('./recognize-text.js')).recognizeText(media, options.region);
}

/** The first frame and the strongest changes of scene, in order. Needs ffmpeg. */
export async function videoFrames(media: Media, options: { readonly count?: number } = {}): Promise<Frame[]> {
  return (await import('./video.js')).videoFrames(media, options.count);
}

/** The text of a PDF, DOCX, XLSX, HTML or plain text file. Never empty. */
export async function documentText({ bytes, mediaType }: Media): Promise<string> {
  return (await import('./readers.js')).read('document', { bytes, mediaType });
}
