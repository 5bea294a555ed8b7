import fc from 'fast-check';
import { SentText } from './sent-text.js';

it('ends with exactly the last attempt, unless an earlier one had said something else', () => {
  const attempt = fc.array(fc.stringMatching(/^[ab]{1,2}$/), { maxLength: 3 });
  const property = fc.property(fc.array(attempt, { minLength: 1, maxLength: 3 }), (attempts) => {
    const text = new SentText();
    const whole = attempts.at(-1)!.join('');
    const outputs = attempts.flatMap((deltas) => (text.reset(), deltas.map((delta) => text.add(delta))));
    outputs.push(text.complete(whole));

    const possible = attempts.every((deltas) => whole.startsWith(deltas.join('')));
    expect(outputs.includes(undefined) ? undefined : outputs.join('')).toBe(possible ? whole : undefined);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

it('does not let withdrawn text stand before a tool call', () => {
  const text = new SentText();
  text.add('It has shipped.');
  text.reset();
  expect(text.close()).toBeUndefined();
});
