// Made-up text with the statistics of real text: Zipf's law over 200,000 English-like or 50,000 Chinese-like words.
export const dimensions = 384;

export function randomFrom(seed) {
  return () => {
    seed = (seed + 0x9e3779b9) | 0;
    const once = Math.imul(seed ^ (seed >>> 16), 0x21f0aaad);
    const twice = Math.imul(once ^ (once >>> 15), 0x735a2d97);
    return ((twice ^ (twice >>> 15)) >>> 0) / 2 ** 32;
  };
}

const random = randomFrom(1);
const zipf = (items, next) => items[Math.floor((items.length + 1) ** next()) - 1];
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const letters = (alphabet) => alphabet[Math.floor(random() * alphabet.length)];
const han = times(5000, (at) => String.fromCodePoint(0x4e00 + at));
const languages = {
  // No word is a stop word, so the commonest are in nearly every chunk.
  english: {
    words: times(200_000, (rank) =>
      times(rank < 1000 ? 2 : 4, () => letters('bcdfgklmnprstv') + letters('aeiou')).join(''),
    ),
    length: 140,
    space: ' ',
  },
  chinese: {
    words: times(50_000, (rank) => times(rank < 100 ? 1 : 2, () => han[Math.floor(5000 * random() ** 3)]).join('')),
    length: 220,
    space: '',
  },
};

function text(language, count, next) {
  const { words, space } = languages[language];
  return times(count, () => zipf(words, next)).join(space);
}

/** About 850 English or 350 Chinese characters. */
export const passage = (language, next) => text(language, languages[language].length, next);
export const question = (language, next) => text(language, 3 + Math.floor(next() * 8), next);

/** Any vector will do for timing. */
export function vectorOf(input) {
  const next = randomFrom(
    [...input.slice(0, 64)].reduce((seed, one) => (Math.imul(seed, 31) + one.codePointAt(0)) | 0, 0),
  );
  return times(dimensions, () => Math.round((next() + next() - 1) * 1000) / 1000);
}
