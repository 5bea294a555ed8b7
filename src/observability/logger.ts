import { type DestinationStream, pino } from 'pino';
import type { Logger } from '../core/logger.js';
import { LogOutput } from './log-output.js';

export interface LoggedError {
  readonly type: string;
  readonly message?: string;
  readonly stack?: string;
  readonly cause?: LoggedError;
  readonly errors?: LoggedError[];
}

const maxCauseDepth = 8;
const maxJoinedErrors = 4;

/** Leaves out every other property, since those of HTTP and Redis errors hold headers, prompts and command arguments. */
export function describeError(error: unknown, depth = 0): LoggedError {
  if (typeof error !== 'object' || error === null) return { type: typeof error, message: String(error) };
  const { message, stack, cause, errors } = error as Partial<AggregateError>;
  const deeper = depth < maxCauseDepth;
  return {
    type: (error.constructor as { name: string } | undefined)?.name ?? 'Object',
    message: typeof message === 'string' ? message : undefined,
    stack: typeof stack === 'string' ? stack : undefined,
    cause: deeper && cause !== undefined ? describeError(cause, depth + 1) : undefined,
    // A refused connection to a host with several addresses has its reasons here, and no message.
    errors:
      deeper && Array.isArray(errors) && typeof stack === 'string'
        ? errors.slice(0, maxJoinedErrors).map((joined) => describeError(joined, maxCauseDepth))
        : undefined,
  };
}

let standardOutput: LogOutput | undefined;

/** JSON lines, to standard output unless another destination is given. */
export function createLogger(level: string, destination?: DestinationStream): Logger {
  return pino(
    {
      level,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { err: (error: unknown) => describeError(error) },
    },
    // Opening `process.stdout` also makes a pipe non-blocking, which keeps a stalled reader from stopping the process.
    destination ?? (standardOutput ??= new LogOutput(process.stdout.fd)),
  );
}
