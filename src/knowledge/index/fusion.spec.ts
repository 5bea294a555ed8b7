import { fuse } from './fusion.js';

const hits = (scores: Record<string, number>) =>
  Object.entries(scores).map(([documentId, score]) => ({
    documentId,
    score,
    title: '',
    text: '',
    position: 0,
    figure: false,
  }));
const order = (keyword: Record<string, number>, vector: Record<string, number>, weight?: number) =>
  fuse({ keyword: hits(keyword), vector: hits(vector) }, weight).map(({ documentId }) => documentId);

describe('fusion', () => {
  const vector = { meant: 0.83, other: 0.8, worded: 0.79 };

  it('lets an exact match win, and a stray word lose', () => {
    expect(order({ worded: 1 }, vector)).toEqual(['worded', 'meant', 'other']);
    expect(order({ worded: 0.2 }, vector)).toEqual(['meant', 'worded', 'other']);
  });

  it('follows the weight', () => expect(order({ worded: 1 }, vector, 1)).toEqual(['meant', 'other', 'worded']));

  it('leaves a lone ranking as it is', () => expect(fuse({ keyword: [], vector: hits(vector) })).toEqual(hits(vector)));
});
