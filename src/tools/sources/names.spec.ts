import fc from 'fast-check';
import { ToolNames } from './names.js';

const key = fc.oneof(fc.constantFrom('a.b', 'a_b', 'a/b', 'fixed', '订单', 'x'.repeat(70)), fc.string());
const claim = fc.record({ source: fc.constantFrom('one', 'two'), key }).map((one) => ({ ...one, wanted: one.key }));
const batches = fc.array(fc.uniqueArray(claim, { selector: ({ source, key }) => `${source}.${key}` }));

describe('the names of tools', () => {
  it('are valid, distinct and kept, in whatever order the tools come', () => {
    const property = fc.property(batches, (all) => {
      const names = new ToolNames();
      names.reserve(['fixed']);
      const owners = new Map([['fixed', 'configured']]);
      const given = new Map();
      for (const [index, batch] of all.entries()) {
        names.assign(batch);
        for (const { source, key } of all.slice(0, index + 1).flat()) {
          const [id, name] = [`${source}.${key}`, names.of(source, key)!];
          expect(name).toMatch(/^[a-zA-Z0-9_-]{1,64}$/);
          expect(owners.get(name) ?? id).toBe(id);
          expect(given.get(id) ?? name).toBe(name);
          owners.set(name, id);
          given.set(id, name);
        }
      }
    });
    fc.assert(property, { seed: 1, numRuns: 50 });
  });

  it('cannot be taken by a tool that is called what another was mapped to', () => {
    const nameOf = (key: string, before: string[] = []) => {
      const names = new ToolNames();
      for (const one of [...before, key]) names.assign([{ source: 's', key: one, wanted: one }]);
      return names.of('s', key)!;
    };
    const mapped = nameOf('a.b');
    expect(nameOf(mapped)).not.toBe(mapped);
    expect(nameOf('a.b', [mapped, 'a_b'])).toBe(mapped);
  });
});
