import { validateHeaderValue } from 'node:http';
import fc from 'fast-check';
import { readTraceContext } from './trace-context.js';

const traceId = '4bf92f3577b34da6a3ce929d0e0e4736';
const spanId = '00f067aa0ba902b7';
const valid = `00-${traceId}-${spanId}-01`;

describe('readTraceContext', () => {
  it.each([
    [valid, true],
    [`00-${traceId}-${spanId}-00`, false],
    [`00-${traceId}-${spanId}-02`, false],
    [`00-${traceId}-${spanId}-03`, true],
    [`01-${traceId}-${spanId}-01-future`, true],
  ])('continues %s', (header, sampled) => {
    expect(readTraceContext(header, 'a=1, ,b@c=2')).toEqual({ traceId, spanId, sampled, state: 'a=1,b@c=2' });
  });

  it.each([
    undefined,
    '',
    valid.toUpperCase(),
    `${valid}-more`,
    `${valid}, ${valid}`,
    `ff-${traceId}-${spanId}-01`,
    `00-${'0'.repeat(32)}-${spanId}-01`,
    `00-${traceId}-${'0'.repeat(16)}-01`,
  ])('starts a new sampled trace for %p', (header) => {
    const context = readTraceContext(header, 'a=1');
    expect(context).toEqual({ traceId: expect.stringMatching(/^[\da-f]{32}$/), sampled: true });
    expect(context.traceId).not.toBe(traceId);
  });

  it('shortens a long state by whole members', () => {
    const members = ['a', 'b', 'c'].map((key) => `${key}=${'x'.repeat(200)}`);
    expect(readTraceContext(valid, members.join(',')).state).toBe(members.slice(0, 2).join(','));
  });

  it('keeps the trace, and only a state that can be sent on as a header', () => {
    fc.assert(
      fc.property(fc.string({ unit: 'binary' }), (value) => {
        const context = readTraceContext(valid, `key=${value}`);
        expect(context.traceId).toBe(traceId);
        validateHeaderValue('tracestate', context.state ?? '');
      }),
      { seed: 1 },
    );
  });
});
