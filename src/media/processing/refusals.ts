import { GatewayError } from '../../core/errors.js';

export function invalid(message: string, cause?: unknown): GatewayError {
  return new GatewayError('invalid_media', message, { cause });
}

export function tooLarge(message: string, cause?: unknown): GatewayError {
  return new GatewayError('media_too_large', message, { cause });
}

/** For `.catch`: a parser's own error goes to the operator, and the caller learns that the file is damaged. */
export function damaged(what: string): (cause: unknown) => never {
  return (cause) => {
    if (cause instanceof GatewayError) throw cause;
    throw invalid(`The ${what} is damaged or cut off. Save it again and send the whole file.`, cause);
  };
}
