import { oneLine } from '../printable.js';

export interface Output {
  readonly isTTY?: boolean;
  readonly columns?: number;
  write(text: string): unknown;
}

const logEveryMs = 5000;

/** One line that rewrites itself on a terminal, and a line now and then in a log. */
export class Progress {
  failures = 0;
  private loggedAt = Date.now();

  constructor(private readonly output: Output) {}

  show(status: string): void {
    const { isTTY, columns = 80 } = this.output;
    if (isTTY) this.output.write(`\r\x1b[K${oneLine(status).slice(0, columns - 1)}`);
    else if (Date.now() - this.loggedAt > logEveryMs) this.say(status);
  }

  say(line: string): void {
    this.loggedAt = Date.now();
    this.output.write(`${this.output.isTTY ? '\r\x1b[K' : ''}${oneLine(line)}\n`);
  }

  nameUnsupported(paths: readonly string[] = []): void {
    for (const path of paths) this.say(`skipped ${path}: It is not of a type that is read.`);
  }

  fail(name: string, reason: string): void {
    this.failures++;
    this.say(`failed ${name}: ${reason}`);
  }
}
