type Log = (fields: Record<string, unknown>, message: string) => void;

/** The part of pino that the gateway uses. Errors go under `err`. Prompts, results and secrets never go in. */
export interface Logger {
  readonly debug: Log;
  readonly info: Log;
  readonly warn: Log;
  readonly error: Log;
}
