import { LRUCache } from 'lru-cache';
import { isObject } from '../core/json.js';
import { hidden, maskText } from './masked-text.js';

/** Hides the values of sensitive fields, in data and in text. What has none comes back as the very same value. */
export type Mask = <Value>(value: Value) => Value;

export interface MaskedFields {
  /** Beside the defaults. */
  readonly fields?: readonly string[];
  readonly except?: readonly string[];
}

export const defaultFields = [
  'phone telephone cellphone tel mobile address addr email id_card id_number id_no identity_card passport ssn',
  'password passwd pwd passphrase token secret api_key access_key secret_key private_key credentials',
  'authorization cookie bank_card bank_account credit_card card_number card_no iban cvv cvc',
  'phones mobiles addresses emails passwords secrets cookies',
  '手机 电话 地址 邮箱 身份证 密码 银行卡',
].flatMap((line) => line.split(' '));

const maxDepth = 64;
const maxNameLength = 256;
const word = /\p{sc=Han}|\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+|\p{L}|\d+/gu;
/** After these, `phone_number` and `addressLine2` still name a phone and an address. */
const filler = /^(\d+|number|numbers|num|no|line|detail|list|号|码)$/;

const wordsOf = (name: string): string[] => (name.match(word) ?? []).map((one) => one.toLowerCase());

/** A name matches by its last words, and the longest match decides. */
function matcherOf({ fields = [], except = [] }: MaskedFields): (name: string) => boolean {
  const rules = new Map<string, boolean>();
  for (const field of [...defaultFields, ...fields]) rules.set(wordsOf(field).join(''), true);
  for (const field of except) rules.set(wordsOf(field).join(''), false);
  const matches = (words: string[]): boolean => {
    const verdict = words.map((_, start) => rules.get(words.slice(start).join(''))).find((one) => one !== undefined);
    return verdict ?? (filler.test(words.at(-1) ?? '') && matches(words.slice(0, -1)));
  };
  const known = new LRUCache<string, boolean>({ max: 2000 });
  return (name) => {
    let verdict = known.get(name);
    if (verdict === undefined) {
      verdict = matches(wordsOf(name.slice(-maxNameLength)).slice(-12));
      if (name.length <= maxNameLength) known.set(name, verdict);
    }
    return verdict;
  };
}

export function createMask(settings: MaskedFields = {}): Mask {
  const isSensitive = matcherOf(settings);

  function mask(value: unknown, ancestors: readonly object[]): unknown {
    if (typeof value === 'string') return maskText(value, isSensitive);
    if (typeof value !== 'object' || value === null) return value;
    if (ancestors.length >= maxDepth || ancestors.includes(value)) return hidden;
    const inside = [...ancestors, value];
    if (isError(value)) return maskedError(value, (part) => mask(part, inside));
    const fields = value as Record<string, unknown>;
    let copy: Record<string, unknown> | undefined;
    for (const name of Object.keys(fields)) {
      const field = fields[name];
      if (field === undefined || field === null) continue;
      const masked = isObject(value) && isSensitive(name) ? hidden : mask(field, inside);
      if (Object.is(masked, field)) continue;
      copy ??= Array.isArray(value) ? Object.assign([], fields) : { ...fields };
      copy[name] = masked;
    }
    return copy ?? value;
  }

  return <Value>(value: Value): Value => mask(value, []) as Value;
}

/** By its shape, since an error from another realm fails `instanceof`. */
function isError(value: object): value is Error {
  return 'stack' in value && 'message' in value;
}

/** Keeps what a log shows of an error. Its other properties may hold whole requests. */
function maskedError(error: Error, mask: (part: unknown) => unknown): Error {
  const copy = Object.create(Error.prototype) as Error;
  Object.defineProperty(copy, 'constructor', { value: error.constructor });
  for (const name of ['name', 'message', 'stack', 'cause', 'errors']) {
    if (name in error) Object.defineProperty(copy, name, { value: mask(Reflect.get(error, name)) });
  }
  return copy;
}
