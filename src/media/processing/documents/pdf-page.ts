import type { PDFiumPage } from '@hyzyla/pdfium';

/** The wrapper has no way to measure an object, or to close a page without drawing it. PDFium beneath it has. */
interface Internals {
  readonly pageIdx: number;
  readonly objectIdx: number;
  readonly module: {
    readonly HEAPU8: Uint8Array;
    readonly wasmExports: { malloc(size: number): number; free(pointer: number): void };
    _FPDF_ClosePage(page: number): void;
    _FPDFPageObj_GetBounds(object: number, left: number, bottom: number, right: number, top: number): number;
  };
}

const inside = (wrapper: object): Internals => wrapper as Internals;

export function close(page: PDFiumPage): void {
  inside(page).module._FPDF_ClosePage(inside(page).pageIdx);
}

/** How much of the page is under images, or under the groups that scanners wrap them in. */
export function pictureShare(page: PDFiumPage): number {
  const { module } = inside(page);
  const box = module.wasmExports.malloc(16);
  let area = 0;
  for (const object of page.objects()) {
    if (object.type !== 'image' && object.type !== 'form') continue;
    if (!module._FPDFPageObj_GetBounds(inside(object).objectIdx, box, box + 4, box + 8, box + 12)) continue;
    const [left = 0, bottom = 0, right = 0, top = 0] = new Float32Array(module.HEAPU8.buffer, box, 4);
    area += (right - left) * (top - bottom);
  }
  module.wasmExports.free(box);
  const { originalWidth, originalHeight } = page.getOriginalSize();
  return area / (originalWidth * originalHeight);
}

/** A grey PGM image at 200 dpi, or less for a poster. Closes the page. */
export async function draw(page: PDFiumPage): Promise<Buffer> {
  const { originalWidth, originalHeight } = page.getOriginalSize();
  const scale = Math.min(200 / 72, Math.sqrt(12e6 / (originalWidth * originalHeight)));
  const { data, width, height } = await page.render({ scale, colorSpace: 'Gray', render: 'bitmap' });
  return Buffer.concat([Buffer.from(`P5\n${width} ${height}\n255\n`), data]);
}
