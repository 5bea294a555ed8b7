const step = 256 * 1024;

/**
 * Gathers a body in memory that goes back to the system on `clear`. Chunks that are kept in a list outlive the young
 * generation, and their memory then waits for a full collection.
 */
export class Spool {
  size = 0;
  private readonly memory: ArrayBuffer;

  constructor(private readonly limit: number) {
    this.memory = new ArrayBuffer(0, { maxByteLength: limit + step });
  }

  /** False when the chunk would pass the limit. */
  add(chunk: Buffer): boolean {
    const size = this.size + chunk.length;
    if (size > this.limit) return false;
    if (size > this.memory.byteLength) this.memory.resize(size + step);
    new Uint8Array(this.memory, this.size, chunk.length).set(chunk);
    this.size = size;
    return true;
  }

  /** Not to be kept past `clear`. */
  view(): Buffer {
    return Buffer.from(this.memory, 0, this.size);
  }

  clear(): void {
    this.memory.resize((this.size = 0));
  }
}
