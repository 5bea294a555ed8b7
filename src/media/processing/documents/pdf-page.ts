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
    _FPDFPageObj_GetType(object: number): number;
    _FPDFFormObj_CountObjects(form: number): number;
    _FPDFFormObj_GetObject(form: number, index: number): number;
    _FPDFImageObj_GetImageDataRaw(image: number, buffer: number, size: number): number;
    _FPDFText_LoadPage(page: number): number;
    _FPDFText_ClosePage(text: number): void;
    _FPDFText_CountChars(text: number): number;
    _FPDFText_IsGenerated(text: number, index: number): number;
    _FPDFText_GetUnicode(text: number, index: number): number;
    _FPDFText_GetLooseCharBox(text: number, index: number, box: number): number;
    _FPDF_PageToDevice(page: number, ...viewPointAndResult: number[]): number;
  };
}

export type Picture = Readonly<Record<'object' | 'left' | 'bottom' | 'right' | 'top' | 'share', number>>;

export const inside = (wrapper: object): Internals => wrapper as Internals;

export function close(page: PDFiumPage): void {
  inside(page).module._FPDF_ClosePage(inside(page).pageIdx);
}

/** Lends `size` bytes of PDFium's memory to `fill`, and gives a copy of them. */
export function filled(page: PDFiumPage, size: number, fill: (pointer: number) => unknown): Uint8Array {
  const { module } = inside(page);
  const pointer = module.wasmExports.malloc(size);
  module.HEAPU8.fill(0, pointer, pointer + size);
  fill(pointer);
  const bytes = module.HEAPU8.slice(pointer, pointer + size);
  module.wasmExports.free(pointer);
  return bytes;
}

/** Images, and the groups that they may be wrapped in, with their boxes in points and their shares of the page. */
export function pictures(page: PDFiumPage): Picture[] {
  const { module } = inside(page);
  const { originalWidth, originalHeight } = page.getOriginalSize();
  return [...page.objects()]
    .filter(({ type }) => type === 'image' || type === 'form')
    .map((wrapper) => {
      const object = inside(wrapper).objectIdx;
      const box = filled(page, 16, (at) => module._FPDFPageObj_GetBounds(object, at, at + 4, at + 8, at + 12));
      const [left = 0, bottom = 0, right = 0, top = 0] = new Float32Array(box.buffer);
      const share = ((right - left) * (top - bottom)) / (originalWidth * originalHeight);
      return { object, left, bottom, right, top, share };
    });
}

/** 200 dpi, or less for a poster. */
export function scaleOf(page: PDFiumPage): number {
  const { originalWidth, originalHeight } = page.getOriginalSize();
  return Math.min(200 / 72, Math.sqrt(12e6 / (originalWidth * originalHeight)));
}

/** A grey PNG image. Closes the page. */
export async function draw(page: PDFiumPage): Promise<Buffer> {
  const { data, width, height } = await page.render({ scale: scaleOf(page), colorSpace: 'Gray', render: 'bitmap' });
  const { default: sharp } = await import('sharp');
  return sharp(data, { raw: { width, height, channels: 1 } })
    .toColourspace('b-w')
    .png({ compressionLevel: 1 })
    .toBuffer();
}
