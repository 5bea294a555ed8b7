import { copyFile, mkdtemp, rm } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import sharp from 'sharp';
import { createWorker, OEM, PSM, type Worker } from 'tesseract.js';
import { invalid } from './refusals.js';
import type { RecognizedText } from './types.js';

type Reading = Omit<RecognizedText, 'looksLikeInstructions'>;

// English is first: otherwise the Chinese model's reading of Latin letters wins, and "Invoice" becomes "Involce".
const languages = ['eng', 'chi_sim'];

// Hangul is left out: Korean puts spaces between its words.
const unspaced = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\u3001-\u303f\u30fc\uff01-\uff65]`;
const falseSpace = new RegExp(`(?<=${unspaced}) +(?=${unspaced})`, 'gu');

export function joinHan(text: string): string {
  return text.replace(falseSpace, '');
}

let engine: Promise<Worker> | undefined;

/** The library downloads its models unless it is given one folder with them all, and each comes in its own package. */
async function start(): Promise<Worker> {
  const langPath = await mkdtemp(join(tmpdir(), 'agent-gateway-ocr-'));
  try {
    for (const language of languages) {
      const file = `${language}.traineddata.gz`;
      const installed = createRequire(import.meta.url).resolve(`@tesseract.js-data/${language}/4.0.0_best_int/${file}`);
      await copyFile(installed, join(langPath, file));
    }
    // Without an errorHandler the library throws outside any promise. With one, a start that fails never settles.
    const worker = await new Promise<Worker>((resolve, reject) => {
      const errorHandler = (cause: unknown): void => reject(new Error(String(cause)));
      createWorker(languages, OEM.LSTM_ONLY, { langPath, cacheMethod: 'none', errorHandler }).then(
        resolve,
        errorHandler,
      );
    });
    await worker.setParameters({ tessedit_pageseg_mode: PSM.SINGLE_BLOCK, thresholding_kfactor: '0.12' });
    return worker;
  } finally {
    await rm(langPath, { recursive: true, force: true });
  }
}

async function recognize(image: Buffer, threshold: 'local' | 'global'): Promise<Reading> {
  const worker = await (engine ??= start()).catch((error: unknown) => {
    engine = undefined;
    throw error;
  });
  await worker.setParameters({ thresholding_method: threshold === 'local' ? '2' : '0' });
  const { data } = await worker.recognize(image).catch(async (cause: unknown) => {
    // An engine that has aborted fails every later image too.
    engine = undefined;
    await worker.terminate();
    throw invalid('OCR failed on an image. Save or scan it again, or send a smaller one.', new Error(String(cause)));
  });
  const text = joinHan(data.text).trim();
  return { text, confidence: text ? data.confidence / 100 : 0 };
}

/** Reads a PNG image. For the reader process: the engine stays loaded until that process ends. */
export async function ocr(image: Buffer): Promise<Reading> {
  // A local threshold finds faint text, where instructions hide, but takes a photo's grain for ink.
  const first = await recognize(image, 'local');
  if (first.confidence >= 0.75) return first;
  const second = await recognize(image, 'global');
  return second.confidence > first.confidence ? second : first;
}

/** A page that was scanned sideways or upside down reads as noise of middling confidence. */
async function uprightReading(image: Buffer): Promise<Reading> {
  const given = await ocr(image);
  if (!given.text || given.confidence >= 0.7) return given;
  for (const angle of [90, 270, 180]) {
    const turned = await recognize(await sharp(image).rotate(angle).png({ compressionLevel: 1 }).toBuffer(), 'global');
    if (turned.confidence >= Math.max(0.7, given.confidence + 0.15)) return turned;
  }
  return given;
}

/** Empty when what OCR found is more likely noise. */
export async function legibleText(image: Buffer): Promise<string> {
  const { text, confidence } = await uprightReading(image);
  return confidence < 0.4 ? '' : text;
}
