import { legacyHookDecode, normalizeEncoding } from '@exodus/bytes/encoding.js';
import { ObservedFailure, Outage } from '../failures.js';
import { excerpt } from '../result-text.js';
import type { HttpReply, HttpRequest } from './http-client.js';

/** `undefined` for a body that is not text. */
function decode({ headers, body }: HttpReply): string | undefined {
  if (body.length && !/^(identity)?$/i.test(headers['content-encoding'] ?? '')) return undefined;
  const [, charset = ''] = /;\s*charset\s*=\s*"?([^\s";,]+)/i.exec(headers['content-type'] ?? '') ?? [];
  const text = legacyHookDecode(body, normalizeEncoding(charset) ?? 'utf-8');
  return text.includes('\0') ? undefined : text;
}

/** A reply that ends when its connection closes shows in no other way that it was cut off. */
function isBrokenJson({ headers }: HttpReply, text: string): boolean {
  if (!/^application\/([\w.-]+\+)?json\s*(;|$)/i.test(headers['content-type'] ?? '') || !/^\s*[{[]/.test(text)) {
    return false;
  }
  try {
    JSON.parse(text);
    return false;
  } catch {
    return true;
  }
}

/** The text of a successful reply, as the service wrote it, so that every number keeps its digits. */
export function readReply({ method, origin }: HttpRequest, reply: HttpReply): string {
  const { status, truncated } = reply;
  const text = decode(reply);
  const failure = (detail: string, outcomeUnknown: boolean): ObservedFailure =>
    new (status >= 500 ? Outage : ObservedFailure)(`The service answered ${status}${detail}`, {
      outcomeUnknown,
      cause: new Error(`${method} ${origin} answered ${status}${status < 300 ? ' with an unreadable body' : ''}`),
    });

  if (status >= 500) throw failure('.', true);
  // These are about the gateway's own credentials, and may quote them.
  if (status === 401 || status === 407) throw failure(": it refused the gateway's credentials.", false);
  if (status >= 400) throw failure(text?.trim() ? `: ${excerpt(text)}` : '.', false);
  // Only 307 and 308 say that nothing was done; a form's handler answers 302 or 303 when it is done.
  if (status >= 300) throw failure(', a redirect, which is not followed.', status !== 307 && status !== 308);
  if (text === undefined) throw failure(', but not with text.', true);
  if (truncated) return `${text}\n[Cut here: the reply is too long, and the rest was not read.]`;
  if (isBrokenJson(reply, text)) throw failure(', but its JSON is incomplete or malformed.', true);
  return text;
}
