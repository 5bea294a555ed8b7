import type { IncomingHttpHeaders } from 'node:http';
import { MIMEType } from 'node:util';
import { unzipSync } from 'node:zlib';
import { GatewayError } from '../../core/errors.js';
import { parseJson } from '../../core/json.js';

export const maxBodyBytes = 4 * 1024 * 1024;

const utf8 = new TextDecoder('utf-8', { fatal: true });

export function bodyTooLarge(): GatewayError {
  return new GatewayError('body_too_large', `The body is larger than ${maxBodyBytes} bytes, not counting attachments.`);
}

export function notJson(): GatewayError {
  return new GatewayError('unsupported_media_type', 'Send the body as Content-Type: application/json, in UTF-8.');
}

export function inflationFailure(error: unknown): never {
  if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') throw bodyTooLarge();
  throw new GatewayError(
    'unsupported_media_type',
    'The body has a Content-Encoding, but is not valid gzip or deflate.',
  );
}

/** Feign can be set to compress its requests. */
function inflate(bytes: Buffer, encoding = 'identity'): Buffer {
  try {
    return encoding === 'identity' ? bytes : unzipSync(bytes, { maxOutputLength: maxBodyBytes });
  } catch (error) {
    return inflationFailure(error);
  }
}

function decode(bytes: Buffer, contentType: string): string {
  const type = contentType === 'application/json' ? undefined : new MIMEType(contentType);
  if (type && type.essence !== 'application/json' && !type.subtype.endsWith('+json')) throw new Error(type.essence);
  const charset = type?.params.get('charset');
  return (charset ? new TextDecoder(charset, { fatal: true }) : utf8).decode(bytes);
}

/** An empty body is no body, whatever type it claims: Java clients label theirs as a form. */
export function parseBody(sent: Buffer, headers: IncomingHttpHeaders, parse = parseJson): unknown {
  if (sent.length === 0) return undefined;
  const bytes = inflate(sent, headers['content-encoding']);
  let text: string;
  try {
    text = decode(bytes, headers['content-type'] ?? '');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_ENCODING_INVALID_ENCODED_DATA') {
      throw new GatewayError(
        'invalid_json',
        'The body is not valid UTF-8. Send UTF-8, or name its charset in Content-Type.',
      );
    }
    throw notJson();
  }
  try {
    return parse(text);
  } catch (error) {
    const cause = error instanceof SyntaxError ? error.message : 'it is nested too deeply';
    throw new GatewayError('invalid_json', `The body is not valid JSON: ${cause}`);
  }
}
