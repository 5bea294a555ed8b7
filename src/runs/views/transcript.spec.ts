import { writeEntry } from '../journal/codec.js';
import { transcript } from './transcript.js';

it('reads a long run about twice in all, however many pages it takes', async () => {
  const runId = 'a'.repeat(36);
  const message = { role: 'user', sender: 'user', receiver: 'a', blocks: [] } as const;
  const log = [
    writeEntry({ kind: 'question', runId, at: 0, message }),
    ...Array.from({ length: 1000 }, (_, step) => writeEntry({ kind: 'input', step: String(step), at: 0, message })),
    writeEntry({ kind: 'output', step: '', at: 0, message }),
  ];
  let [read, listed] = [0, 0];
  const store: any = {
    readLog: async (_key: string, from: number, to: number) => ((read += to - from), log.slice(from, to)),
  };
  let cursor: string | undefined;
  do {
    const page = await transcript(store, 'key', log.length, { limit: 50, cursor, stages: true });
    listed += page.items.length;
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
  expect(listed).toBe(log.length);
  expect(read).toBeLessThanOrEqual(2 * log.length);
});
