import { GatewayError } from '../../core/errors.js';
import { isObject } from '../../core/json.js';
import { ContextOverflow } from '../call.js';
import { BadReply, ErrorReply, textIn } from './wire.js';

const throttling = /throttl|rate.?limit|limit_requests/i;
const unpaid = /CommodityNotPurchased|BillOverdue|Arrearage/i;
const moderation = /data_?inspection_?failed|content_(filter|policy)|ResponsibleAIPolicy|\b1301\b/i;
const overflowCode = /context_length_exceeded|exceed_context_size|\b1261\b/i;
const overflowText = new RegExp(
  [
    'range of input length',
    'exceed_context_size_error',
    'exceeds the available context size',
    'maximum context length',
    "longer than the model's context length",
    'maximum allowed input length',
    'maximum prompt length',
    'input token count',
    'exceeded model token limit',
    'context window exceeds limit',
    'prompt is too long',
  ].join('|'),
  'i',
);
const statedWindow = /(?:context (?:length|size)(?: is)?|length should be \[1,|tokens >|token limit:) \(?(\d{3,})/i;

const adviceByStatus: Readonly<Record<number, string>> = {
  401: 'Check its api_key.',
  402: "Check the account's balance.",
  403: 'Check that its api_key may use this model.',
  404: 'Check its base_url, which usually ends in /v1, and its model.',
  405: 'Check its base_url, which usually ends in /v1.',
};

/** A field that a 400 complains of, and the setting that governs it. */
const settingsByField = Object.entries({
  reasoning_content: 'dialect.echo_reasoning',
  max_completion_tokens: 'dialect.max_tokens_field',
  stream_options: 'dialect.stream_usage',
  enable_thinking: 'params.enable_thinking and dialect.always_stream',
  thought_signature: 'dialect, which should be gemini',
});

/** Finds the error among the shapes in use: wrapped in `error` or not, in a list or not, an object or text. */
function errorIn(body: string): Record<string, unknown> {
  try {
    const [parsed] = [JSON.parse(body) as unknown].flat();
    if (!isObject(parsed)) return {};
    return isObject(parsed.error) ? parsed.error : { message: parsed.error, ...parsed };
  } catch {
    return { message: body };
  }
}

function retryAfterMs(headers: ErrorReply['headers']): number | undefined {
  const value = String(headers['retry-after']);
  const candidates = [Number(headers['retry-after-ms']), Number(value) * 1000, Date.parse(value) - Date.now()];
  const wait = candidates.find((candidate) => Number.isFinite(candidate));
  return wait === undefined ? undefined : Math.max(0, Math.ceil(wait));
}

function adviceFor(status: number, codes: string, body: string): string {
  if (unpaid.test(codes)) return "Check the account's balance.";
  if (status < 400) return 'Set its base_url to the address that it redirects to.';
  const setting = settingsByField.find(([field]) => body.includes(field))?.[1] ?? 'model, params and dialect';
  return adviceByStatus[status] ?? `Check its ${setting}. LOG_LEVEL=debug logs the upstream's own words.`;
}

/** The body may quote the prompt or the key, so the message takes only the status and a code from it. */
function classify(model: string, reply: ErrorReply, scrub: (text: string) => string): GatewayError {
  const error = errorIn(reply.body);
  const labels = [error.code, error.type, error.status].filter((label) => /^(string|number)$/.test(typeof label));
  const codes = labels.join(' ');
  const innerStatus = labels.map(Number).find((label) => label >= 400 && label < 600);
  const status = reply.status === 200 ? (innerStatus ?? (/invalid/i.test(codes) ? 400 : 200)) : reply.status;
  const code = labels
    .map((label) => scrub(String(label)))
    .find((label) => /^[a-z][\w.-]{0,63}$|^\d{4,6}$/i.test(label));
  const detail = `${reply.status === 200 ? 'an error inside its reply' : `HTTP ${status}`}${code ? `, ${code}` : ''}`;
  const throttled = status === 429 || throttling.test(codes);
  const text = textIn(error.message);

  if (!throttled && moderation.test(codes)) {
    return new GatewayError('content_filtered', `The moderation of model "${model}" refused the content (${detail}).`);
  }
  if (!throttled && (status === 413 || overflowCode.test(codes) || overflowText.test(text))) {
    return new ContextOverflow(model, Number(statedWindow.exec(text)?.[1]) || undefined);
  }
  if (!unpaid.test(codes) && (throttled || status >= 500 || [200, 408, 409].includes(status))) {
    const message = `Model "${model}" is unavailable (${detail}). Try again later.`;
    return new GatewayError('upstream_unavailable', message, { retryAfterMs: retryAfterMs(reply.headers) });
  }
  const advice = adviceFor(status, codes, reply.body);
  return new GatewayError('upstream_rejected', `Model "${model}" refused the request (${detail}). ${advice}`);
}

/** Turns whatever ended an attempt into the error that callers see. */
export function toFailure(model: string, error: unknown, scrub: (text: string) => string): GatewayError {
  if (error instanceof GatewayError) return error;
  if (error instanceof ErrorReply) return classify(model, error, scrub);
  if (error instanceof BadReply) return new GatewayError('upstream_unavailable', `Model "${model}" ${error.message}.`);
  const code = (isObject(error) && textIn(error.code)) || 'unreadable reply';
  const message = `The connection to model "${model}" failed (${code}). Try again later, or check its base_url.`;
  // An error of the HTTP parser carries the bytes that it could not read.
  return new GatewayError('upstream_unavailable', message, { cause: code.startsWith('HPE_') ? undefined : error });
}
