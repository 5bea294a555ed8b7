import sharp, { type Metadata, type Sharp } from 'sharp';
import { invalid, tooLarge } from './refusals.js';
import type { Region } from './types.js';

// Each image is seen once, so a cache would only hold memory.
sharp.cache(false);
// An SVG can refer to other files, and takes any time and memory to draw.
sharp.block({ operation: ['VipsForeignLoadSvg'] });

const maxPixels = 120_000_000;
const maxSide = 65_535;
const maxDecodedBytes = 200_000_000;
const timeLimit = { seconds: 20 };

export interface Size {
  readonly width: number;
  readonly height: number;
}

/** Opaque or not, always 8-bit sRGB. */
export interface Pixels {
  readonly data: Buffer;
  readonly info: Size & { readonly channels: 1 | 2 | 3 | 4 };
}

function checkSize({ width, height, format, isProgressive, channels, depth, orientation = 1 }: Metadata): void {
  // Plain JPEG and PNG pass through in strips, a JPEG being shrunk as it is read. The rest is held whole.
  const streams = !isProgressive && (format === 'jpeg' || (format === 'png' && orientation === 1));
  const bytesPerPixel = format === 'heif' ? 12 : channels * (depth === 'uchar' && format !== 'jpeg' ? 1 : 2);
  const limit = streams ? maxPixels : Math.min(maxPixels, maxDecodedBytes / bytesPerPixel);
  if (width * height <= limit && Math.max(width, height) <= maxSide) return;
  const limits = `${Math.floor(limit / 1e6)} megapixels and ${maxSide} pixels a side`;
  throw tooLarge(`The image has ${width} x ${height} pixels. The limit for its format is ${limits}. Scale it down.`);
}

/** Reads only the header. The size is that of the upright image. */
export async function open(bytes: Buffer): Promise<Size & { image: Sharp }> {
  const header = await sharp(bytes, { limitInputPixels: false }).metadata();
  checkSize(header);
  // An animation often begins blank. Reaching a frame means decoding those before it.
  const middle = header.delay ? (header.pages ?? 1) / 2 : 0;
  const page = Math.floor(Math.min(middle, maxPixels / (header.width * header.height)));
  return { ...header.autoOrient, image: sharp(bytes, { page, autoOrient: true, failOn: 'error' }).timeout(timeLimit) };
}

function rectangle({ x, y, width, height }: Region, whole: Size): Size & { left: number; top: number } {
  if (!(x >= 0 && x < 1 && y >= 0 && y < 1 && width > 0 && height > 0 && width <= 1 && height <= 1)) {
    throw invalid('A region is given as fractions of the image: x and y from 0 to below 1, width and height up to 1.');
  }
  const [left, top] = [Math.floor(x * whole.width), Math.floor(y * whole.height)];
  return {
    left,
    top,
    width: Math.min(whole.width - left, Math.ceil(width * whole.width)),
    height: Math.min(whole.height - top, Math.ceil(height * whole.height)),
  };
}

/** White, unless light content would vanish on it; grey when there is dark content too. */
function backdrop({ data }: Pixels): string {
  const step = 4 * (1 + 6 * Math.floor(data.length / 1_000_000));
  let [visible, light, dark] = [0, 0, 0];
  for (let at = 0; at < data.length; at += step) {
    if (data.readUInt8(at + 3) < 64) continue;
    const luma = 0.3 * data.readUInt8(at) + 0.59 * data.readUInt8(at + 1) + 0.11 * data.readUInt8(at + 2);
    visible++;
    if (luma > 190) light++;
    else if (luma < 80) dark++;
  }
  if (light <= visible / 100) return '#fff';
  return dark <= visible / 100 ? '#000' : '#808080';
}

/** The upright, opaque pixels of an image or a region, scaled by the factor that `scaleFor` gives for their size. */
export async function decode(
  bytes: Buffer,
  region: Region | undefined,
  scaleFor: (size: Size) => number,
): Promise<Size & { image: Sharp }> {
  const { image, ...whole } = await open(bytes);
  const part = region && rectangle(region, whole);
  if (part) image.extract(part);
  const size = part ?? whole;
  const scale = scaleFor(size);
  const [width, height] = [Math.max(1, Math.round(size.width * scale)), Math.max(1, Math.round(size.height * scale))];
  const pixels = await image.resize(width, height, { fit: 'fill' }).raw().toBuffer({ resolveWithObject: true });
  const { channels } = pixels.info;
  const decoded = sharp(pixels.data, { raw: { width, height, channels } }).timeout(timeLimit);
  return { width, height, image: channels === 4 ? decoded.flatten({ background: backdrop(pixels) }) : decoded };
}
