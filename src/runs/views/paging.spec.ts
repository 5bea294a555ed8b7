import { setImmediate } from 'node:timers/promises';
import type { IndexEntry, Store } from '../../store/store.js';
import { pageOfIndex } from './paging.js';

const query = { indexes: [], keepMs: 1, containing: [] };
const holding = (entries: IndexEntry[]) => ({ list: () => Promise.resolve(entries) }) as unknown as Store;

describe('a page of an index', () => {
  it('has a run once that moved to another index while they were read', async () => {
    const store = holding([
      { index: 'completed', member: 'b|t=1||t=2|', score: 2 },
      { index: 'running', member: 'b|t=1|', score: 2 },
      { index: 'running', member: 'a|t=3|', score: 1 },
      { index: 'completed', member: 'a|t=3|', score: 1 },
    ]);
    const page = await pageOfIndex(store, query, { limit: 10 }, ({ member }) => [member[0]]);
    expect(page).toEqual({ items: ['b', 'a'], next_cursor: null });
  });

  it('reads a few entries at a time, however long it is, and keeps their order', async () => {
    const entries = Array.from({ length: 1000 }, (_, score) => ({ index: 'runs', member: `${score}|`, score }));
    let [reading, most] = [0, 0];
    const { items } = await pageOfIndex(holding(entries), query, { limit: 1000 }, async (entry) => {
      most = Math.max(most, ++reading);
      await setImmediate();
      reading--;
      return [entry];
    });
    expect(items).toEqual(entries);
    expect(most).toBe(16);
  });
});
