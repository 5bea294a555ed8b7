import { stringifyJson } from '../core/json.js';

const encoder = new TextEncoder();

/** What a search of knowledge returns: text within the agent's limits, whose lines of JSON are the run's sources. */
export class Findings {
  constructor(
    readonly text: string,
    /** Some of what was to be searched could not be, or not in full. */
    readonly partial: boolean,
  ) {}
}

/** Cuts between characters, and tells the model that it did. */
export function cut(text: string, maxBytes: number): string {
  // No UTF-16 unit takes more than three bytes, so most texts need no counting.
  if (text.length * 3 <= maxBytes || Buffer.byteLength(text) <= maxBytes) return text;
  const { read } = encoder.encodeInto(text, new Uint8Array(maxBytes));
  return `${text.slice(0, read)}\n[Cut here: the result is longer than ${maxBytes} bytes, and the rest is not shown.]`;
}

/** As much of a refusal as the model reads. */
export function excerpt(text: string): string {
  return cut(text, 4096);
}

export function resultText(value: unknown): string {
  const text =
    typeof value === 'string' || value === undefined || value === null ? (value ?? '') : stringifyJson(value);
  return text.trim() ? text.toWellFormed() : 'The tool succeeded and returned nothing.';
}
