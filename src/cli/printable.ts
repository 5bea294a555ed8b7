import { stripVTControlCharacters } from 'node:util';

/** Control characters other than tabs and line feeds, and those that reorder text. */
const unsafe = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Text from elsewhere, unable to steer the terminal. A sequence split over two calls loses its escape character. */
export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(unsafe, '');
}

/** The same on one line, as a YAML comment or a report needs. */
export function oneLine(text: string): string {
  return printable(text).replace(/\s+/g, ' ').trim();
}

/** Hides nothing, for JSON that a person is to approve. */
export function withEscapes(json: string): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return json.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) => character.split('').map(escape).join(''));
}
