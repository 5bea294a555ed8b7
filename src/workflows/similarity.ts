export function cosine(one: ArrayLike<number>, other: ArrayLike<number>): number {
  let [product, first, second] = [0, 0, 0];
  for (let index = 0; index < one.length; index++) {
    const [a = 0, b = 0] = [one[index], other[index]];
    product += a * b;
    first += a * a;
    second += b * b;
  }
  return product && product / Math.sqrt(first * second);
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
