import { createHash } from 'node:crypto';
import type { PDFiumPage } from '@hyzyla/pdfium';
import sharp, { type Region } from 'sharp';
import { close, filled, inside, type Picture, pictures, scaleOf } from './pdf-page.js';

const [imageType, formType] = [3, 5];
/** Smaller is an icon or a rule, and larger a scan or a background. */
const [minPoints, maxShare] = [60, 2 / 3];

/** The stored bytes of an image, or of those in a group. */
function imagesIn(page: PDFiumPage, object: number): Uint8Array[] {
  const { module } = inside(page);
  const type = module._FPDFPageObj_GetType(object);
  if (type === formType) {
    const length = module._FPDFFormObj_CountObjects(object);
    return Array.from({ length }, (_, at) => imagesIn(page, module._FPDFFormObj_GetObject(object, at))).flat();
  }
  const size = type === imageType ? module._FPDFImageObj_GetImageDataRaw(object, 0, 0) : 0;
  return size ? [filled(page, size, (at) => module._FPDFImageObj_GetImageDataRaw(object, at, size))] : [];
}

/** Where a picture is on the drawn page, which may be turned or cropped. */
function regionOf(page: PDFiumPage, picture: Picture, width: number, height: number): Region {
  const { module, pageIdx } = inside(page);
  const corners = filled(page, 16, (at) => {
    module._FPDF_PageToDevice(pageIdx, 0, 0, width, height, 0, picture.left, picture.top, at, at + 4);
    module._FPDF_PageToDevice(pageIdx, 0, 0, width, height, 0, picture.right, picture.bottom, at + 8, at + 12);
  });
  const [x1 = 0, y1 = 0, x2 = 0, y2 = 0] = new Int32Array(corners.buffer);
  const [left, top] = [Math.max(0, Math.min(x1, x2)), Math.max(0, Math.min(y1, y2))];
  const [right, bottom] = [Math.min(width, Math.max(x1, x2)), Math.min(height, Math.max(y1, y2))];
  return { left, top, width: right - left, height: bottom - top };
}

/** PNG images cut from the drawn page, so that they have their masks and the labels set over them. Closes the page. */
export async function figuresOf(page: PDFiumPage, wanted: (digest: string) => boolean): Promise<Buffer[]> {
  const scale = scaleOf(page);
  const { originalWidth, originalHeight } = page.getOriginalSize();
  const [width, height] = [Math.floor(originalWidth * scale), Math.floor(originalHeight * scale)];
  const regions = pictures(page).flatMap((picture) => {
    const region = regionOf(page, picture, width, height);
    if (picture.share > maxShare || Math.min(region.width, region.height) < minPoints * scale) return [];
    const images = imagesIn(page, picture.object);
    return images.length && wanted(createHash('sha256').update(Buffer.concat(images)).digest('hex')) ? region : [];
  });
  if (regions.length === 0) {
    close(page);
    return [];
  }
  const { data } = await page.render({ width, height, render: 'bitmap' });
  const drawn = sharp(data, { raw: { width, height, channels: 4 } });
  return Promise.all(regions.map((region) => drawn.clone().extract(region).png({ compressionLevel: 1 }).toBuffer()));
}
