import { MIMEType } from 'node:util';
import { GatewayError } from '../../core/errors.js';
import { parseJson } from '../../core/json.js';

export const maxBodyBytes = 4 * 1024 * 1024;

const utf8 = new TextDecoder('utf-8', { fatal: true });

function decode(bytes: Buffer, contentType: string): string {
  const type = contentType === 'application/json' ? undefined : new MIMEType(contentType);
  if (type && type.essence !== 'application/json' && !type.subtype.endsWith('+json')) throw new Error(type.essence);
  const charset = type?.params.get('charset');
  return (charset ? new TextDecoder(charset, { fatal: true }) : utf8).decode(bytes);
}

/** An empty body is no body, whatever type it claims: Java clients label theirs as a form. */
export function parseBody(bytes: Buffer, contentType = ''): unknown {
  if (bytes.length === 0) return undefined;
  let text: string;
  try {
    text = decode(bytes, contentType);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_ENCODING_INVALID_ENCODED_DATA') {
      throw new GatewayError(
        'invalid_json',
        'The body is not valid UTF-8. Send UTF-8, or name its charset in Content-Type.',
      );
    }
    throw new GatewayError('unsupported_media_type', 'Send the body as Content-Type: application/json, in UTF-8.');
  }
  try {
    return parseJson(text);
  } catch (error) {
    const cause = error instanceof SyntaxError ? error.message : 'it is nested too deeply';
    throw new GatewayError('invalid_json', `The body is not valid JSON: ${cause}`);
  }
}
