import { isInteger, isSafeNumber, parse, stringify } from 'lossless-json';

/** As JSON.parse, but an integer beyond 2^53 becomes a bigint and keeps its digits. */
export function parseJson(text: string): unknown {
  return parse(text, null, (digits) => (isInteger(digits) && !isSafeNumber(digits) ? BigInt(digits) : Number(digits)));
}

export function stringifyJson(value: unknown, indent?: number): string {
  return stringify(value, null, indent) ?? '';
}
