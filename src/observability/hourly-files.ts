import { appendFile, mkdir, readdir, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export const maxBacklogCharacters = 32 * 1024 * 1024;
const batchMs = 200;
const closeWaitMs = 3000;
const sweepMs = 3_600_000;
/** Nothing else in the folder is ever removed. */
const ownFile = /^(llm|agent)_invocation[/\\](llm|agent_.+)_\d{4}-\d\d-\d\d-\d\d\.jsonl$/;
const behind = new Error('Records come faster than the disk takes them.');

/** Appends lines to files below one folder, in batches and off the event loop, and removes the files that are old. */
export class HourlyFiles {
  private waiting = new Map<string, string[]>();
  private backlog = 0;
  private writing?: Promise<void>;
  /** A write to these failed, perhaps in the middle of a line. */
  private readonly torn = new Set<string>();
  private readonly sweeper = setInterval(() => void this.sweep(), sweepMs).unref();

  constructor(
    private readonly directory: string,
    private readonly keepMs: number,
    private readonly onDropped: (lines: number, cause: unknown) => void,
  ) {
    void this.sweep();
  }

  append(file: string, line: string): void {
    if (this.backlog > maxBacklogCharacters) return this.onDropped(1, behind);
    this.backlog += line.length;
    const lines = this.waiting.get(file) ?? [];
    if (lines.push(line) === 1) this.waiting.set(file, lines);
    this.writing ??= this.writeAll();
  }

  async close(): Promise<void> {
    clearInterval(this.sweeper);
    await Promise.race([this.writing, sleep(closeWaitMs, undefined, { ref: false })]);
  }

  private async writeAll(): Promise<void> {
    while (this.waiting.size > 0) {
      await sleep(batchMs);
      const batch = this.waiting;
      this.waiting = new Map();
      for (const [file, lines] of batch) await this.write(join(this.directory, file), lines);
    }
    this.writing = undefined;
  }

  private async write(path: string, lines: readonly string[]): Promise<void> {
    try {
      await mkdir(dirname(path), { recursive: true });
      const torn = this.torn.has(path) && (await stat(path).catch(() => undefined))?.size;
      await appendFile(path, `${torn ? '\n' : ''}${lines.join('\n')}\n`, { mode: 0o640 });
      this.torn.delete(path);
    } catch (error) {
      this.torn.add(path);
      this.onDropped(lines.length, error);
    }
    for (const line of lines) this.backlog -= line.length;
  }

  private async sweep(): Promise<void> {
    for (const folder of ['llm_invocation', 'agent_invocation']) {
      const names = await readdir(join(this.directory, folder)).catch(() => []);
      for (const name of names.filter((one) => ownFile.test(join(folder, one)))) {
        const path = join(this.directory, folder, name);
        // Another replica that shares the folder may be quicker.
        const { mtimeMs } = await stat(path).catch(() => ({ mtimeMs: Infinity }));
        if (mtimeMs < Date.now() - this.keepMs) await rm(path).catch((error: unknown) => this.onDropped(0, error));
      }
    }
  }
}
