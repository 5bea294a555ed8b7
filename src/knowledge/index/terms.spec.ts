import fc from 'fast-check';
import { blockOf, hashTerm, maxSlots, Postings, unpack } from './postings.js';
import { queryTerms, readTerms } from './terms.js';

const terms = (text: string) => [...queryTerms(text).keys()];

describe('terms', () => {
  it.each([
    ['Refunded ORDERS', 'refunds of an order'],
    ['ＡＢＣ１２３ ｶﾀｶﾅ', 'abc123 カタカナ'],
    ['Café STRASSE İzmir', 'cafe straße izmir'],
    ['the customer’s', 'customers'],
    ['re\u00adfund', 'refund'],
    ['zero\u200bwidth', 'zero width'],
    ['1,000', '1000'],
    ['well-known', 'well known'],
    ['ORD-12345', 'ord12345'],
    ['한국어'.normalize('NFD'), '한국어'],
  ])('reads %s as %s', (one, other) => expect(terms(one).sort()).toEqual(terms(other).sort()));

  it.each([
    ['退款', ['退', '款', '退款']],
    ['退，款iPhone手', ['退', '款', 'iphon', '手']],
    ['version 3.14.', ['version', '3.14']],
    ['What is the fee?', ['fee']],
    ['to be or not', ['to', 'be', 'or', 'not']],
    ['?! 😀', []],
  ])('finds the terms of %s', (text, expected) => expect(terms(text)).toEqual(expected));

  it('keeps the first 1024 terms of a query', () => {
    expect(terms(Array.from({ length: 1025 }, (_, at) => at).join(' '))).toHaveLength(1024);
  });

  it('reads a text without spaces in pieces', () => {
    let count = 0;
    readTerms('x'.repeat(128 * 10_000), () => count++);
    expect(count).toBe(10_000);
  });
});

describe('postings', () => {
  it('come out of their blocks as they went in', () => {
    const posting = fc.tuple(fc.nat(40), fc.nat(maxSlots - 1), fc.integer({ min: 1, max: 255 }));
    const property = fc.property(fc.array(posting, { maxLength: 900, size: 'max' }), (given) => {
      const postings = new Postings();
      const expected = new Map<string, number>();
      for (const [term, slot, count] of given) {
        const { high, low } = hashTerm(`${term}`);
        postings.add(high, low, slot, count);
        expected.set(`${term}:${slot}`, Math.min(255, (expected.get(`${term}:${slot}`) ?? 0) + count));
      }
      const blocks = postings.pack();
      const found = new Map<string, number>();
      for (const term of new Set(given.map(([term]) => term))) {
        const hash = hashTerm(`${term}`);
        unpack(
          blocks[blockOf(hash.high, blocks.length)]!,
          (_high, _low, slot, count) => found.set(`${term}:${slot}`, count),
          hash,
        );
      }
      expect(found).toEqual(expected);
    });
    fc.assert(property, { seed: 8, numRuns: 30 });
  });
});
