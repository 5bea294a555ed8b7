import { Span, type Tracer } from '../core/tracing.js';
import { combineTracers } from './combine-tracers.js';
import { createLogger } from './logger.js';

const scope = { tenant: 'default', sessionId: 's', runId: 'r', agent: 'a' };
const caller = { traceId: '1'.repeat(32), sampled: true };
const fail = () => {
  throw new Error('broken');
};

describe('combineTracers', () => {
  it.each<[string, Tracer]>([
    ['throws at the start', { start: fail }],
    ['throws at the end', { start: () => fail }],
    ['rejects at the end', { start: () => async () => fail() }],
    ['throws when sampling', { start: () => () => {}, samples: fail }],
  ])('goes on, with one warning, when a tracer %s', async (_, broken) => {
    const lines: string[] = [];
    const seen: unknown[] = [];
    const working: Tracer = { start: (span) => (outcome) => seen.push([span.sampled, outcome.status]) };
    const tracer = combineTracers([broken, working], createLogger('info', { write: (line) => lines.push(line) }));

    for (const status of ['first', 'second']) new Span(tracer, scope, { kind: 'agent' }, caller).end({ status });
    await new Promise((resolve) => setImmediate(resolve));

    expect(seen).toEqual([
      [true, 'first'],
      [true, 'second'],
    ]);
    expect(lines.map((line) => JSON.parse(line))).toMatchObject([{ level: 'warn', err: { message: 'broken' } }]);
  });

  it("passes a tracer's sampling decision on to children and tools", () => {
    const tracer = combineTracers([{ start: () => () => {}, samples: () => false }], createLogger('silent'));
    const child = new Span(tracer, scope, { kind: 'agent' }, caller).child({ kind: 'tool', tool: 't', callId: 'c' });
    expect(child.headers.traceparent).toMatch(/-00$/);
  });
});
