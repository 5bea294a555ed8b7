import { GatewayError } from '../../core/errors.js';
import { stringifyJson } from '../../core/json.js';
import type { IndexEntry, IndexQuery, Store } from '../../store/store.js';

export interface PageRequest {
  readonly limit: number;
  readonly cursor?: string;
}

export interface Page<Item> {
  readonly items: readonly Item[];
  readonly next_cursor: string | null;
}

/** Characters of JSON after which a page takes no further item. */
export const maxPageSize = 8 * 1024 * 1024;
/** Entries that lead to nothing are skipped, but only for so long: the page may then be short. */
const maxRounds = 10;
/** An entry can stand for megabytes of journal, which reach us on the connection that the turns' commits use. */
const readsAtOnce = 16;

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
  const seen = new Set<string>();
  const read = async (entry: IndexEntry): Promise<{ entry: IndexEntry; group: Item[] }> => {
    // The indexes are read one after another, so a run that changes its status meanwhile is found in two.
    const repeated = seen.has(idOf(entry));
    seen.add(idOf(entry));
    return { entry, group: repeated ? [] : await expand(entry) };
  };
  let after = cursor === undefined ? query.after : readCursor(cursor);
  let size = 0;
  for (let round = 0; round < maxRounds; round++) {
    const entries = await store.list({ ...query, after, limit: limit + 1 });
    for (let at = 0; at < entries.length; at += readsAtOnce) {
      for (const { entry, group } of await Promise.all(entries.slice(at, at + readsAtOnce).map(read))) {
        const isFull = items.length + group.length > limit || size >= maxPageSize;
        if (items.length > 0 && isFull) return { items, next_cursor: writeCursor(after) };
        items.push(...group);
        size += stringifyJson(group).length;
        after = entry;
      }
    }
    if (entries.length <= limit) return { items, next_cursor: null };
  }
  return { items, next_cursor: writeCursor(after) };
}

/** A member is unique before its first `|`. What follows can be too long for a URL. */
function idOf({ member }: Pick<IndexEntry, 'member'>): string {
  return member.replace(/\|.*/s, '');
}

function writeCursor(after: IndexQuery['after']): string | null {
  return after ? Buffer.from(`${after.score} ${idOf(after)}`).toString('base64url') : null;
}

function readCursor(cursor: string): IndexQuery['after'] {
  const [, score, member] = /^(\d{1,15}) (.+)$/s.exec(Buffer.from(cursor, 'base64url').toString()) ?? [];
  if (member === undefined) throw badCursor();
  return { score: Number(score), member };
}
