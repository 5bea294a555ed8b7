import { isInteger, parse, stringify } from 'lossless-json';

const mayHoldLongInteger = /(?:^|[:,[])\s*-?\d{16}/;
/** Converting a `bigint` takes more than linear time: over a second for one that fills a request. */
const maxDigits = 4096;

function readNumber(digits: string): number | bigint {
  const value = Number(digits);
  if (Number.isSafeInteger(value) || !isInteger(digits)) return value;
  return digits.replace('-', '').length > maxDigits ? value : BigInt(digits);
}

/** Like `JSON.parse`, but an integer beyond 2^53 becomes a `bigint` and keeps every digit. */
export function parseJson(text: string): unknown {
  if (!mayHoldLongInteger.test(text)) return JSON.parse(text);
  return parse(text, null, { parseNumber: readNumber, onDuplicateKey: ({ newValue }) => newValue });
}

/** Like `JSON.stringify`, but writes a `bigint` as its digits. */
export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    return stringify(value) ?? 'null';
  }
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function sorted(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sorted);
  if (!isObject(value)) return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, sorted(value[key])]));
}

/** The same text for the same data, whatever the order of its keys. */
export function canonicalJson(value: unknown): string {
  return stringifyJson(sorted(value));
}
