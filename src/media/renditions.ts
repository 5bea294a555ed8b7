import type { MediaSettings } from '../config/media-schema.js';
import type { Media } from '../core/media.js';
import { quoted } from './notes.js';
import { documentText, prepareImage, recognizeText, videoFrames } from './processing/index.js';

export interface Picture extends Media {
  readonly pixels?: number;
  /** Where in its video it is. */
  readonly seconds?: number;
}

/** What was made of an attachment for a model. Neither text nor pictures: nothing was found in it. */
export interface Rendition {
  readonly text: string;
  readonly pictures: readonly Picture[];
}

export type Transcribe = (media: Media) => Promise<string>;

interface Means {
  readonly settings: MediaSettings;
  readonly transcribe: Transcribe;
}

function asText(heading: string, text: string, suspect?: boolean): Rendition {
  return { text: /\S/.test(text) ? quoted(heading, text, suspect) : '', pictures: [] };
}

export const ways = {
  async image(media, { settings }) {
    const { mediaType, bytes, width, height } = await prepareImage(media, { maxSide: settings.images.max_side });
    return { text: '', pictures: [{ kind: 'image', mediaType, bytes, pixels: width * height }] };
  },
  async frames(media, { settings }) {
    return { text: '', pictures: await videoFrames(media, { count: settings.video.frames }) };
  },
  async ocr(media) {
    const { text, confidence, looksLikeInstructions } = await recognizeText(media);
    const heading = `Its text, as OCR read it with ${Math.round(confidence * 100)}% confidence.`;
    return asText(heading, text, looksLikeInstructions);
  },
  transcript: async (media, { transcribe }) => asText('Its transcript.', await transcribe(media)),
  document: async (media) => asText('Its text.', await documentText(media)),
} satisfies Record<string, (media: Media, means: Means) => Promise<Rendition>>;

export type Way = keyof typeof ways;

type Head = Pick<Rendition, 'text'> & { pictures: (Omit<Picture, 'bytes'> & { bytes: number })[] };

/** One line of JSON, then the bytes of each picture. */
export function pack({ text, pictures }: Rendition): Buffer {
  const head: Head = { text, pictures: pictures.map((picture) => ({ ...picture, bytes: picture.bytes.length })) };
  return Buffer.concat([Buffer.from(`${JSON.stringify(head)}\n`), ...pictures.map(({ bytes }) => bytes)]);
}

export function unpack(packed: Buffer): Rendition {
  let end = packed.indexOf('\n') + 1;
  const { text, pictures } = JSON.parse(packed.toString('utf8', 0, end)) as Head;
  return { text, pictures: pictures.map((one) => ({ ...one, bytes: packed.subarray(end, (end += one.bytes)) })) };
}
