import { legacyHookDecode } from '@exodus/bytes/encoding.js';
import { chardet } from 'jschardet';
import { invalid } from '../refusals.js';

/** What people save today, by the detector's names and the decoder's. More candidates would mean more wrong guesses. */
const labels: Readonly<Record<string, string>> = {
  ascii: 'utf-8',
  'utf-8': 'utf-8',
  'utf-8-sig': 'utf-8',
  'utf-16': 'utf-16',
  'utf-16-le': 'utf-16le',
  'utf-16-be': 'utf-16be',
  gb18030: 'gb18030',
  big5hkscs: 'big5',
  cp932: 'shift_jis',
  cp949: 'euc-kr',
  cp1252: 'windows-1252',
};

/** Plain text, Markdown, CSV and JSON, as they were written. Every line ends in `\n`. */
export function readText(bytes: Buffer): string {
  const options = { includeEncodings: Object.keys(labels), compatNames: false, maxBytes: bytes.length || 1 };
  const label = labels[chardet.detect(bytes, options).encoding ?? ''];
  const text = legacyHookDecode(bytes, label);
  // Zeros between letters are UTF-16 that was not recognised. Others are padding.
  if (!label && /\uFFFD|\0[^\0]\0/.test(text)) throw invalid('The encoding of the text is unknown. Save it as UTF-8.');
  return text.replaceAll('\0', '').replace(/\r\n?/g, '\n');
}
