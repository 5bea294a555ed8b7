import type { Media } from '../../core/media.js';
import { decode, open, type Size } from './pixels.js';
import { boundedQueue } from './queue.js';
import { damaged, invalid, tooLarge } from './refusals.js';
import type { Image, Region } from './types.js';

const defaultMaxSide = 2048;
/** Vision APIs refuse a side above 8000 pixels, a side of a few pixels, and sides further apart than 200 to 1. */
const [shortestSide, longestSide] = [40, 8000];

// Two of Node's four pool threads stay free for files and name look-ups.
const queue = boundedQueue(2, 200);

function withImage<Result>(media: Media, work: () => Promise<Result>): Promise<Result> {
  return queue(async () => {
    if (media.kind !== 'image') throw invalid(`This needs an image, and the file is ${media.mediaType}.`);
    return work().catch((cause: unknown) => {
      if (String(cause).includes('timeout'))
        throw tooLarge('The image takes too long to decode. Scale it down.', cause);
      return damaged('image')(cause);
    });
  });
}

/** A long screenshot keeps a readable width, at the price of its length. A small image grows, up to four times. */
function scaleToFit({ width, height }: Size, maxSide: number, growTo: number): number {
  const [short, long] = [Math.min(width, height), Math.max(width, height)];
  if (long <= maxSide) return Math.max(1, Math.min(4, Math.min(growTo, maxSide) / long));
  const readable = Math.min(1, (maxSide * 0.375) / short, Math.min(4 * maxSide, longestSide) / long);
  return Math.max(maxSide / long, readable);
}

function encode(media: Media, region: Region | undefined, scaleFor: (size: Size) => number): Promise<Image> {
  return withImage(media, async () => {
    const { image, width, height } = await decode(media.bytes, region, scaleFor);
    const [right, bottom] = [Math.max(0, shortestSide - width), Math.max(0, shortestSide - height)];
    if (right || bottom) image.extend({ right, bottom, extendWith: 'copy' });
    // Full colour resolution keeps small coloured text sharp.
    const bytes = await image.jpeg({ quality: 85, chromaSubsampling: '4:4:4' }).toBuffer();
    const name = media.name?.replace(/(\.\w{3,4})?$/, '.jpg');
    return { kind: 'image', mediaType: 'image/jpeg', bytes, name, width: width + right, height: height + bottom };
  });
}

export function prepareImage(media: Media, maxSide = defaultMaxSide): Promise<Image> {
  return encode(media, undefined, (size) => scaleToFit(size, maxSide, 256));
}

export function cropImage(media: Media, region: Region): Promise<Image> {
  return encode(media, region, (size) => scaleToFit(size, defaultMaxSide, 1024));
}

/** Only decoding shows that most formats are whole. A PNG has an end mark, and is slow to decode. */
export function checkImage(media: Media): Promise<void> {
  return withImage(media, async () => {
    const { image } = await open(media.bytes);
    if (media.mediaType !== 'image/png') await image.resize(64, 64, { fit: 'fill' }).raw().toBuffer();
  });
}

/** Screen text is smaller than the print that OCR was trained on, so it is enlarged, within 12 megapixels. */
export function imageForOcr(media: Media, region?: Region): Promise<Buffer> {
  return withImage(media, async () => {
    const { image } = await decode(media.bytes, region, ({ width, height }) =>
      Math.min(2, Math.sqrt(12e6 / (width * height)), 30_000 / Math.max(width, height)),
    );
    return image.toColourspace('b-w').png({ compressionLevel: 1 }).toBuffer();
  });
}
