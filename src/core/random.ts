import { randomFillSync } from 'node:crypto';

// A turn needs a dozen ids; one call to the system's generator serves a few hundred.
const pool = Buffer.alloc(4096);
let digits = '';
let used = 0;

export function randomHex(length: number): string {
  if (used + length > digits.length) {
    digits = randomFillSync(pool).toString('hex');
    used = 0;
  }
  return digits.slice(used, (used += length));
}
