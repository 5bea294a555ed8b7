import { docx, pdf, xlsx } from './media-types.js';

/** Top-level boxes must fit the file, and one of them is the index. */
function isWholeMp4(bytes: Buffer): boolean {
  let indexed = false;
  for (let offset = 0, boxes = 0; offset + 16 <= bytes.length && boxes < 100_000; boxes++) {
    const name = bytes.toString('latin1', offset + 4, offset + 8);
    const short = bytes.readUInt32BE(offset);
    const size = short === 1 ? Number(bytes.readBigUInt64BE(offset + 8)) : short;
    indexed ||= name === 'moov';
    // Size zero runs to the end, and cameras append data of their own after the last box.
    if (size < 8 || !/^[a-z]{4}$/.test(name)) break;
    offset += size;
    if (offset > bytes.length) return false;
  }
  return indexed;
}

/** A recorder that streams cannot know the size, and writes zero or a huge one. Others count the header in. */
function isWholeRiff(bytes: Buffer): boolean {
  if (bytes.length < 44) return false;
  const size = bytes.readUInt32LE(4);
  return size <= bytes.length || size >= 0x7f000000;
}

/** A PDF that was added to has several end marks, so the last one must follow every object. */
function isWholePdf(bytes: Buffer): boolean {
  const end = bytes.lastIndexOf('%%EOF');
  return end >= 0 && !bytes.includes(' 0 obj', end);
}

const isWholeZip = (bytes: Buffer): boolean => bytes.subarray(-66_000).includes('PK\x05\x06');

const checks: Readonly<Record<string, (bytes: Buffer) => boolean>> = {
  'image/png': (bytes) => bytes.lastIndexOf('\0\0\0\0IEND') > 0,
  'image/webp': isWholeRiff,
  'audio/wav': isWholeRiff,
  'audio/mp4': isWholeMp4,
  'video/mp4': isWholeMp4,
  'video/quicktime': isWholeMp4,
  'video/vnd.avi': isWholeRiff,
  'application/zip': isWholeZip,
  [docx]: isWholeZip,
  [xlsx]: isWholeZip,
  [pdf]: isWholePdf,
};

/** For the formats that say where they end. It decodes nothing. */
export function isCutOff(bytes: Buffer, mediaType: string): boolean {
  return checks[mediaType]?.(bytes) === false;
}
