import { jest } from '@jest/globals';
import sharp from 'sharp';

const tesseract = (await import('tesseract.js')).default;
const workers = [];
jest.unstable_mockModule('tesseract.js', () => ({
  ...tesseract,
  // The real engine, kept so that the test can end its threads.
  async createWorker(...settings) {
    workers.push(await tesseract.createWorker(...settings));
    return workers.at(-1);
  },
}));
const { ocr } = await import('../../src/media/processing/ocr.js');

afterAll(() => Promise.all(workers.map((worker) => worker.terminate())));

test('an error inside the OCR engine refuses that image, and the next is read', async () => {
  await expect(ocr(Buffer.from('not a picture at all'))).rejects.toMatchObject({ error: 'invalid_media' });
  const blank = sharp({ create: { width: 64, height: 64, channels: 3, background: 'white' } });
  expect(await ocr(await blank.png().toBuffer())).toMatchObject({ text: '' });
  expect(workers).toHaveLength(2);
}, 60_000);
