import type { IndexEntry, IndexQuery } from './store.js';

export type Position = Omit<IndexEntry, 'index'>;

/** One bounded step down a sorted set: its matches, and where to go on if the set has more. */
export type Scan = (
  after: Position | undefined,
  lowestScore: number,
) => Promise<{ entries: IndexEntry[]; next?: Position }>;

const scansAtOnce = 8;

/** Members tie-break by their UTF-8 bytes, as in Redis and SQLite. */
function highestFirst(a: Position, b: Position): number {
  return b.score - a.score || Buffer.compare(Buffer.from(b.member), Buffer.from(a.member));
}

/** As Lua and SQLite do it. */
export function lowerAscii(text: string): string {
  return text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

/** Merges sorted sets into one page, in steps short enough that commits get their turn in between. */
export async function listPage(scans: readonly Scan[], query: IndexQuery): Promise<IndexEntry[]> {
  const oldestKept = Date.now() - query.keepMs;
  const remaining = scans.values();
  let page: IndexEntry[] = [];

  async function work(): Promise<void> {
    for (const scan of remaining) {
      let after = query.after;
      let found = 0;
      do {
        // Once the page is full, nothing below its last entry can get in.
        const { entries, next } = await scan(after, page[query.limit - 1]?.score ?? oldestKept);
        page = page.concat(entries).sort(highestFirst).slice(0, query.limit);
        found += entries.length;
        after = next;
      } while (after && found < query.limit);
    }
  }

  if (query.limit > 0) await Promise.all(Array.from({ length: scansAtOnce }, work));
  return page;
}
