/** Of two vectors of length 1, their similarity. It is rounded, so that equal ones give 1. */
export function dotProduct(one?: Float32Array, other?: Float32Array): number {
  const product = one?.reduce((total, value, index) => total + value * (other?.[index] ?? 0), 0) ?? 0;
  return Number(product.toFixed(5));
}

/** Chinese and Japanese have no spaces, so each of their characters counts as a word. */
function wordsOf(text: string): Set<string> {
  return new Set(
    text
      .toLowerCase()
      .match(
        /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}])[\p{L}\p{N}])+/gu,
      ),
  );
}

/** The share of words that two texts have in common, from 0 to 1. */
export function wordSimilarity(one: string, other: string): number {
  const [first, second] = [wordsOf(one), wordsOf(other)];
  const shared = [...first].filter((word) => second.has(word)).length;
  return shared && shared / (first.size + second.size - shared);
}
