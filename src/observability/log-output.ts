import { writeSync } from 'node:fs';

const maxBacklogBytes = 8 * 1024 * 1024;
const batchCharacters = 64 * 1024;
const retryMs = 20;
const exitWaitMs = 2000;

/**
 * Writes the lines of one event-loop turn with one system call. While the reader is stalled, they wait in a bounded
 * backlog; past that they are dropped and counted. pino's own destination would block or spin on a stalled pipe at exit.
 */
export class LogOutput {
  private lines = '';
  private readonly backlog: Buffer[] = [];
  private backlogBytes = 0;
  private dropped = 0;
  private retry?: NodeJS.Timeout;

  constructor(private readonly descriptor: number) {
    // This event also follows an uncaught error.
    process.once('exit', () => this.drain());
  }

  write(line: string): void {
    if (this.backlogBytes > maxBacklogBytes) {
      this.dropped++;
      return;
    }
    if (!this.lines) setImmediate(this.flush);
    this.lines += line;
    if (this.lines.length > batchCharacters) this.flush();
  }

  private readonly flush = (): void => {
    this.enqueue(this.lines);
    this.lines = '';
    if (this.retry || this.send()) return;
    this.retry = setTimeout(() => {
      this.retry = undefined;
      this.flush();
    }, retryMs).unref();
  };

  private enqueue(text: string): void {
    if (!text) return;
    const bytes = Buffer.from(text);
    this.backlog.push(bytes);
    this.backlogBytes += bytes.length;
  }

  /** False when the reader has no room for the rest yet. */
  private send(): boolean {
    for (let bytes = this.backlog[0]; bytes; bytes = this.backlog[0]) {
      let written = bytes.length;
      try {
        written = writeSync(this.descriptor, bytes);
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code === 'EAGAIN') return false;
        // A closed pipe or a full disk: there is nowhere to say so, and serving matters more.
      }
      this.backlogBytes -= written;
      if (written < bytes.length) this.backlog[0] = bytes.subarray(written);
      else this.backlog.shift();
      if (this.dropped && this.backlogBytes <= maxBacklogBytes) this.reportDropped();
    }
    return true;
  }

  private reportDropped(): void {
    const msg = 'Log lines were dropped because nothing read them';
    this.enqueue(`${JSON.stringify({ level: 'warn', time: new Date(), dropped: this.dropped, msg })}\n`);
    this.dropped = 0;
  }

  private drain(): void {
    this.flush();
    const deadline = Date.now() + exitWaitMs;
    const pause = new Int32Array(new SharedArrayBuffer(4));
    while (!this.send() && Date.now() < deadline) Atomics.wait(pause, 0, 0, 2);
  }
}
