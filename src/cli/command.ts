export const exitCodes = { ok: 0, failed: 1, usage: 2, unreachable: 3, belowThreshold: 4 } as const;

export interface Option {
  readonly description: string;
  /** What the help calls its value. An option without one is a switch. */
  readonly value?: string;
}

export interface Invocation {
  readonly operands: readonly string[];
  /** The options that take a value. */
  readonly values: Readonly<Record<string, string | undefined>>;
  readonly switches: ReadonlySet<string>;
}

export interface Command {
  readonly summary: string;
  /** As the help shows them: `<required>`, `[optional]`, and `...` after the last for any number. */
  readonly operands?: readonly string[];
  readonly options?: Readonly<Record<string, Option>>;
  /** Each command's code is loaded on use, so that a gateway that serves holds none of the others. */
  load(): Promise<{ run(invocation: Invocation): number | Promise<number> }>;
}

/** Ends the command with this message alone. */
export class CommandError extends Error {
  override readonly name = 'CommandError';

  constructor(
    message: string,
    readonly exitCode: number = exitCodes.failed,
  ) {
    super(message);
  }
}
