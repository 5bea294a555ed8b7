import fc from 'fast-check';
import { PassingMap } from './passing-map.js';

test('holds what a Map would, after any changes', () => {
  const change = fc.tuple(fc.nat(8), fc.option(fc.nat()));
  const property = fc.property(fc.array(change), (changes) => {
    const [actual, expected] = [new PassingMap(), new Map()];
    for (const [key, value] of changes) {
      for (const map of [actual, expected]) {
        if (value === null) map.delete(key);
        else map.set(key, value);
      }
      expect([actual.get(key), actual.size]).toEqual([expected.get(key), expected.size]);
      expect([...actual.values()]).toEqual([...expected.values()]);
    }
  });
  fc.assert(property, { seed: 1 });
});

test('skips a value that is deleted while the others are walked', () => {
  const map = new PassingMap();
  for (const key of [1, 2, 3]) map.set(key, key);
  const seen = [];
  for (const value of map.values()) {
    seen.push(value);
    map.delete(2);
  }
  expect(seen).toEqual([1, 3]);
});
