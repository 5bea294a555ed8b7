import { GatewayError } from '../core/errors.js';
import type { IndexEntry, IndexQuery, Store } from '../store/store.js';

export interface PageRequest {
  readonly limit: number;
  readonly cursor?: string;
}

export interface Page<Item> {
  readonly items: readonly Item[];
  readonly next_cursor: string | null;
}

/** Entries that lead to nothing are skipped, but only for so long: the page may then be short. */
const maxRounds = 10;

export function badCursor(): GatewayError {
  return new GatewayError('invalid_request', "cursor must be the next_cursor of this list's previous page.");
}

/** One page of an index, newest first. `expand` gives the items that an entry stands for. */
export async function pageOfIndex<Item>(
  store: Store,
  query: Omit<IndexQuery, 'limit'>,
  { limit, cursor }: PageRequest,
  expand: (entry: IndexEntry) => Promise<Item[]> | Item[],
): Promise<Page<Item>> {
  const items: Item[] = [];
  let after = cursor === undefined ? query.after : readCursor(cursor);
  for (let round = 0; round < maxRounds; round++) {
    const entries = await store.list({ ...query, after, limit: limit + 1 });
    const groups = await Promise.all(entries.map(async (entry) => ({ entry, group: await expand(entry) })));
    for (const { entry, group } of groups) {
      if (items.length > 0 && items.length + group.length > limit) return { items, next_cursor: writeCursor(after) };
      items.push(...group);
      after = entry;
    }
    if (entries.length <= limit) return { items, next_cursor: null };
  }
  return { items, next_cursor: writeCursor(after) };
}

/** A member is unique before its first `|`. What follows can be too long for a URL. */
function writeCursor(after: IndexQuery['after']): string | null {
  return after ? Buffer.from(`${after.score} ${after.member.replace(/\|.*/s, '')}`).toString('base64url') : null;
}

function readCursor(cursor: string): IndexQuery['after'] {
  const [, score, member] = /^(\d{1,15}) (.+)$/s.exec(Buffer.from(cursor, 'base64url').toString()) ?? [];
  if (member === undefined) throw badCursor();
  return { score: Number(score), member };
}
