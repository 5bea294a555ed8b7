import { LRUCache } from 'lru-cache';
import { stemmer } from 'stemmer';

/**
 * Only a `word` counts towards a text's length. A `hint` is another reading of the same characters,
 * and a `stop` word is searched for only when the query has nothing else.
 */
type Kind = 'word' | 'hint' | 'stop';

const hintWeight = 0.25;
const maxQueryTerms = 1024;

const stopWords = new Set(
  `a an and are as at be but by for if in into is it no not of on or such that the their then there these they this to was
   will with am been did do does from had has have how i me my our should we were what when where which why would you your`.split(
    /\s+/,
  ),
);

const unspaced = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const letter = String.raw`[[\p{L}\p{N}\p{M}]--[${unspaced}]]`;
// The bounds keep the matcher's stack small on a text without spaces.
const runs = new RegExp(
  String.raw`([${unspaced}]{1,4096})|${letter}{1,128}(?:(?:['_\-]|(?<=\d)[.,](?=\d))${letter}{1,128}){0,16}`,
  'gv',
);
const stems = new LRUCache<string, string>({ max: 50_000, memoMethod: (word) => stemmer(word) });

function fold(text: string): string {
  return text
    .normalize('NFKD')
    .toUpperCase()
    .toLowerCase()
    .replace(/(?<=[a-z])[\u0300-\u036f]+|\p{Default_Ignorable_Code_Point}(?<!\u200b)/gu, '')
    .replaceAll('’', "'")
    .normalize('NFC');
}

/** Gives every term of a text, for the index and for queries alike. */
export function readTerms(text: string, emit: (term: string, kind: Kind) => void): void {
  for (const [run, characters] of fold(text).matchAll(runs)) {
    if (characters) {
      let previous = '';
      for (const character of characters) {
        emit(character, 'word');
        if (previous) emit(previous + character, 'hint');
        previous = character;
      }
      continue;
    }
    const words = /^[a-z]+$/.test(run) ? [run] : splitCompound(run, emit);
    for (const word of words) {
      if (stopWords.has(word)) emit(word, 'stop');
      else emit(/^[a-z]+$/.test(word) ? stems.memo(word) : word, 'word');
    }
  }
}

/** ORD-12345, ORD12345 and ORD 12345 find one another, and 1,000 finds 1000. */
function splitCompound(run: string, emit: (term: string, kind: Kind) => void): string[] {
  const words = run.replace(/'s\b|'|,(?=\d{3}(?!\d))/g, '').split(/[-_,]/);
  if (words.length > 1 && /[\d_]/.test(run)) emit(words.join(''), 'hint');
  const [, name, number] = /^([a-z]{2,})(\d+)$/.exec(run) ?? [];
  if (name && number) for (const part of [stems.memo(name), number]) emit(part, 'hint');
  return words.filter(Boolean);
}

/** The terms of a query, each with its weight. */
export function queryTerms(text: string): Map<string, number> {
  const terms = new Map<string, number>();
  const stops = new Map<string, number>();
  readTerms(text, (term, kind) => {
    const weights = kind === 'stop' ? stops : terms;
    if (weights.size < maxQueryTerms) weights.set(term, (weights.get(term) ?? 0) + (kind === 'hint' ? hintWeight : 1));
  });
  return terms.size > 0 ? terms : stops;
}
