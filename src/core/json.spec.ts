import fc from 'fast-check';
import { parseJson, stringifyJson } from './json.js';

describe('JSON with long integers', () => {
  const long = fc.oneof(fc.bigInt(2n ** 53n, 10n ** 30n), fc.bigInt(-(10n ** 30n), -(2n ** 53n)));

  it('keeps every digit, and everything beside it, wherever the integer stands', () => {
    const property = fc.property(long, fc.jsonValue(), (id, other) => {
      const beside = parseJson(JSON.stringify(other));
      for (const value of [id, [id], { id, beside }, [beside, id]])
        expect(parseJson(stringifyJson(value))).toEqual(value);
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it('keeps 4096 digits, and spends no time on a longer number, which is infinite as in JSON.parse', () => {
    const digits = '9'.repeat(4096);
    expect(parseJson(`[${digits}, -${digits}, 9${digits}]`)).toEqual([BigInt(digits), -BigInt(digits), Infinity]);
  });

  it('reads safe integers, decimals and digits in text as JSON.parse does', () => {
    const text = '{"a": 9007199254740991, "b": 1234567890123456.5, "c": "x:12345678901234567890", "a": 1e3}';
    expect(parseJson(text)).toEqual(JSON.parse(text));
  });
});
