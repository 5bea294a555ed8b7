// A posting says how often a term occurs in a chunk. In memory it is 64 bits, so that a native sort orders a list of them:
// 42 of the term's hash, 14 of the chunk's slot in its segment, and 8 of the count.

export const maxSlots = 2 ** 14;
const slotBits = 0x3fff00;
const postingsPerBlock = 256;

export interface TermHash {
  readonly high: number;
  readonly low: number;
}

export function hashTerm(term: string): TermHash {
  let high = 0x811c9dc5;
  let low = 0x2545f491;
  for (let at = 0; at < term.length; at++) {
    const code = term.charCodeAt(at);
    high = scramble(high ^ code);
    low = scramble(low + Math.imul(code, 0x9e3779b1));
  }
  return { high, low: low >>> 22 };
}

function scramble(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return (twice ^ (twice >>> 16)) >>> 0;
}

/** Which of a segment's blocks holds a term. */
export const blockOf = (high: number, blocks: number): number => Math.floor((high / 2 ** 32) * blocks);

/** Collects the postings of one segment, in any order. */
export class Postings {
  private words = new Uint32Array(1024);
  length = 0;

  add(high: number, low: number, slot: number, count: number): void {
    if (this.length * 2 === this.words.length) {
      const larger = new Uint32Array(this.words.length * 2);
      larger.set(this.words);
      this.words = larger;
    }
    this.words[this.length * 2] = (low << 22) | (slot << 8) | count;
    this.words[this.length++ * 2 + 1] = high;
  }

  /**
   * Blocks by the terms' hashes. A term is its hash, then its postings, then a zero. A posting is one to three bytes
   * of the gap from the slot before, whose lowest bit says that a count other than 1 follows.
   */
  pack(): Buffer[] {
    const { words, length } = this;
    new BigUint64Array(words.buffer, 0, length).sort();
    const blocks = Math.ceil(length / postingsPerBlock);
    const lowAt = (at: number): number => words[at * 2] ?? 0;
    const highAt = (at: number): number => words[at * 2 + 1] ?? 0;
    const bytes = Buffer.allocUnsafeSlow(length * 11);
    let end = 0;
    let at = 0;
    return Array.from({ length: blocks }, (_, block) => {
      const start = end;
      while (at < length && blockOf(highAt(at), blocks) === block) {
        const high = highAt(at);
        const low = lowAt(at) >>> 22;
        end = bytes.writeUInt16LE(low, bytes.writeUInt32LE(high, end));
        for (let previous = -1; at < length && highAt(at) === high && lowAt(at) >>> 22 === low;) {
          const key = lowAt(at) >>> 8;
          const slot = (lowAt(at) & slotBits) >>> 8;
          let count = 0;
          while (at < length && highAt(at) === high && lowAt(at) >>> 8 === key) count += lowAt(at++) & 0xff;
          let gap = ((slot - previous) << 1) | (count > 1 ? 1 : 0);
          for (; gap > 127; gap >>>= 7) bytes[end++] = gap | 128;
          bytes[end++] = gap;
          if (count > 1) bytes[end++] = Math.min(count, 255);
          previous = slot;
        }
        bytes[end++] = 0;
      }
      return bytes.subarray(start, end);
    });
  }
}

/** Gives the postings of a block, or those of one term in it. */
export function unpack(block: Buffer, visit: Postings['add'], only?: TermHash): void {
  for (let at = 0; at < block.length; at++) {
    const high = block.readUInt32LE(at);
    const low = block.readUInt16LE(at + 4);
    at += 6;
    // No byte of a posting is zero.
    if (only && (only.high !== high || only.low !== low)) at = block.indexOf(0, at);
    for (let slot = -1; block[at];) {
      let gap = 0;
      for (let shift = 0, byte = 128; byte > 127; shift += 7) {
        byte = block[at++] ?? 0;
        gap |= (byte & 127) << shift;
      }
      slot += gap >>> 1;
      visit(high, low, slot, gap & 1 ? (block[at++] ?? 0) : 1);
    }
  }
}
