import fc from 'fast-check';
import { createMask } from '../../observability/masking.js';
import { passageLine, sourcesIn } from './passages.js';

const pieces = [
  'phone',
  ': ',
  '=',
  '"',
  '\\',
  '\n',
  '\r',
  '{',
  '}',
  '[',
  '<email>',
  '</email>',
  "'",
  ',',
  '密码：',
  '\u2028',
  'x',
];
const text = fc.array(fc.constantFrom(...pieces), { maxLength: 30 }).map((parts) => parts.join(''));
const passage = fc.record({ documentId: text, title: text, url: text, text, page: fc.nat(9), score: fc.nat(9) });

it('reads back each passage as one source, whatever it holds and whatever is masked', () => {
  const fields = fc.subarray(['title', 'page', 'score', 'text', 'url']);
  fc.assert(
    fc.property(fc.array(passage), fields, (passages, hidden) => {
      const result = ['Heading.', ...passages.map((one) => passageLine('base', one, 8000))].join('\n');
      expect(sourcesIn(result).map((one) => one.text)).toEqual(passages.map((one) => one.text));
      const masked = sourcesIn(createMask({ fields: hidden })(result));
      expect(masked.map(({ score }) => typeof score)).toEqual(passages.map(() => 'number'));
    }),
    { seed: 8, numRuns: 300 },
  );
});
