import { unzipSync } from 'fflate';
import { tooLarge } from '../refusals.js';

const maxMegabytes = 200;
const maxEntries = 10_000;

/** Judges a zip file by its directory and unpacks nothing. One whose directory lies meets the memory limit. */
export function checkArchive(bytes: Buffer): void {
  let [size, entries] = [0, 0];
  unzipSync(bytes, {
    filter({ originalSize }) {
      if ((size += originalSize) <= maxMegabytes * 2 ** 20 && ++entries <= maxEntries) return false;
      throw tooLarge(`The file unpacks to more than ${maxMegabytes} MB or ${maxEntries} parts. Send a part of it.`);
    },
  });
}
