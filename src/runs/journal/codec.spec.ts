import fc from 'fast-check';
import { readEntry, writeEntry } from './codec.js';
import type { Entry } from './entries.js';

const text = fc.string({ unit: 'binary' });
const sometimes = (model: object, requiredKeys: string[]) =>
  fc.record(model as any, { requiredKeys, noNullPrototype: true });
const block = fc.oneof(
  sometimes({ type: fc.constantFrom('text', 'context', 'thinking'), text }, ['type', 'text']),
  sometimes({ type: fc.constant('tool_call'), id: text, name: text, arguments: text, defect: text, vendor: text }, [
    'type',
    'id',
    'name',
    'arguments',
  ]),
  sometimes({ type: fc.constant('tool_result'), callId: text, status: fc.constant('ok'), text }, [
    'type',
    'callId',
    'status',
    'text',
  ]),
);
const message = sometimes(
  {
    role: fc.constant('user'),
    sender: text,
    receiver: text,
    blocks: fc.array(block),
    metadata: fc.constant({ id: 2n ** 60n }),
  },
  ['role', 'sender', 'receiver', 'blocks'],
);
const usage = sometimes(
  { inputTokens: fc.nat(), outputTokens: fc.nat(), cost: fc.nat(), estimated: fc.constant(true) },
  ['inputTokens', 'outputTokens'],
);

it('reads back every entry as it was written', () => {
  const property = fc.property(sometimes({ kind: text, step: text, message, usage }, ['kind']), (entry) => {
    expect(readEntry(writeEntry(entry as Entry))).toEqual(entry);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
