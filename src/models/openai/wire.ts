import { stringifyJson } from '../../core/json.js';

/** What compatible servers send, streamed or whole. Any part may be missing, null or empty. */
export interface WireReply {
  readonly model?: string | null;
  readonly choices?: readonly (WireChoice | null)[] | null;
  readonly usage?: WireUsage | null;
  readonly error?: unknown;
  readonly object?: string;
}

export interface WireChoice {
  readonly index?: number;
  readonly delta?: WireMessage | null;
  readonly message?: WireMessage | null;
  readonly finish_reason?: string | null;
  readonly usage?: WireUsage | null;
}

export interface WireMessage {
  readonly content?: string | readonly WirePart[] | null;
  readonly refusal?: string | null;
  readonly reasoning_content?: unknown;
  readonly reasoning?: unknown;
  readonly tool_calls?: readonly WireToolCall[] | null;
}

export interface WirePart {
  readonly text?: string;
  readonly thinking?: string | readonly WirePart[];
}

export interface WireToolCall {
  readonly index?: number | null;
  readonly id?: unknown;
  readonly function?: { readonly name?: unknown; readonly arguments?: unknown } | null;
  readonly extra_content?: unknown;
}

export interface WireUsage {
  readonly prompt_tokens?: number | null;
  readonly completion_tokens?: number | null;
  readonly total_tokens?: number | null;
}

/** JSON in which half a surrogate pair, which upstreams refuse, has become U+FFFD. */
export function toJson(value: unknown): string {
  const json = stringifyJson(value);
  if (!json.includes('\\ud')) return json;
  return json.replace(/\\\\|\\ud[89a-f][\da-f]{2}/g, (escape) => (escape.length === 2 ? escape : '\ufffd'));
}

/** Empty text, null and absence all mean that there is no news. */
export function textIn(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

/** A reply that cannot be used. The message continues a sentence that starts with the model's name. */
export class BadReply extends Error {}

/** An upstream's own report of an error: an HTTP status with its body, or an event inside a 200. */
export class ErrorReply extends Error {
  constructor(
    readonly status: number,
    readonly body: string,
    readonly headers: Readonly<Record<string, string | string[] | undefined>> = {},
  ) {
    super(`HTTP ${status}`);
  }
}
