import { createInterface, type Interface } from 'node:readline';
import { printable } from '../printable.js';

export interface Streams {
  readonly stdin: NodeJS.ReadableStream & { readonly isTTY?: boolean };
  readonly stdout: NodeJS.WritableStream & { readonly isTTY?: boolean };
  readonly stderr: NodeJS.WritableStream;
}

/** Answers go to standard output and all else to standard error, so that a pipe gets the answers alone. */
export class Terminal {
  /** Someone types. */
  readonly interactive: boolean;
  /** Someone watches the answers come. */
  readonly watched: boolean;
  private readonly input: Interface;
  private readonly lines: AsyncIterator<string, undefined>;
  private closed = false;
  private midLine = false;

  constructor(private readonly streams: Streams) {
    const { stdin, stdout, stderr } = streams;
    this.interactive = stdin.isTTY === true;
    this.watched = stdout.isTTY === true;
    this.input = createInterface({ input: stdin, output: this.interactive ? stderr : undefined, crlfDelay: Infinity });
    this.input.once('close', () => (this.closed = true));
    this.lines = this.input[Symbol.asyncIterator]();
  }

  /** The next line that is not blank. Nothing once the input has ended. */
  async read(): Promise<string | undefined> {
    for (;;) {
      if (this.interactive && !this.closed) {
        this.input.setPrompt('> ');
        this.input.prompt(true);
      }
      const line = (await this.lines.next()).value?.trim();
      if (line !== '') return line;
    }
  }

  /** A line that was typed or pasted before the question showed is not its answer. */
  ask(question: string): Promise<string | undefined> {
    if (!this.interactive) {
      this.note(question);
      return this.read();
    }
    return new Promise((resolve) => {
      const end = (): void => resolve(undefined);
      if (this.closed) return end();
      this.input.once('close', end).question(`${question} `, (line) => {
        this.input.off('close', end);
        resolve(line.trim());
      });
    });
  }

  /** Ctrl-C. Without a terminal it ends the process as usual. */
  onInterrupt(listener: () => void): void {
    this.input.on('SIGINT', listener);
  }

  say(text: string): void {
    const safe = printable(text);
    if (!safe) return;
    this.streams.stdout.write(safe);
    this.midLine = !safe.endsWith('\n');
  }

  endLine(): void {
    if (this.midLine) this.say('\n');
  }

  note(text: string): void {
    this.endLine();
    this.streams.stderr.write(`${printable(text)}\n`);
  }

  close(): void {
    this.input.close();
  }
}
