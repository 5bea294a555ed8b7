// What searches scan. A segment holds the postings and sketches of some published chunks, each chunk in a slot.
// Publishing adds a small segment, and small ones are merged. A removed chunk leaves a dead slot until then.
import { randomUUID } from 'node:crypto';
import type { CollectionRow } from './collections.js';
import type { Sql } from './database.js';
import { hashTerm, maxSlots, Postings, unpack } from './postings.js';
import { sketchSize } from './sketches.js';
import { readTerms } from './terms.js';

export interface Segment {
  readonly id: number;
  /** Never used twice, so it can key a cache. */
  readonly name: string;
  readonly size: number;
  readonly live: number;
  /** Of the live chunks together, in words. */
  readonly length: number;
  readonly blocks: number;
  /** The range of its versions. */
  readonly oldest: number;
  readonly newest: number;
}

export interface Slots {
  readonly chunks: Float64Array;
  /** 0 in a dead slot. */
  readonly versions: Float64Array;
  readonly lengths: Float64Array;
}

export interface Entry {
  readonly id: number;
  readonly version: number;
  readonly text: string;
  readonly sketch: Buffer | null;
}

type Occupant = Omit<Entry, 'text'> & { readonly length: number };

const mergeCount = 4;
const maxBlocks = 16_384;

// A segment's rows in knowledge_blocks: its slots, its sketches, and its blocks of postings.
export const slotsKey = (segment: Pick<Segment, 'id'>): number => segment.id * 2 ** 20;
export const sketchesKey = (segment: Pick<Segment, 'id'>): number => slotsKey(segment) + 1;
export const blockKey = (segment: Pick<Segment, 'id'>, block: number): number => slotsKey(segment) + 2 + block;

export function listSegments(sql: Sql, collection: CollectionRow): Promise<Segment[]> {
  return sql.query('SELECT * FROM knowledge_segments WHERE collection = $1 ORDER BY id', collection.id);
}

export async function readBlocks(sql: Sql, keys: number[]): Promise<Map<number, Buffer>> {
  const select = 'SELECT id, bytes FROM knowledge_blocks WHERE id = ANY($1)';
  const rows = await sql.query<{ id: number; bytes: Buffer }>(select, keys);
  return new Map(rows.map(({ id, bytes }) => [id, bytes]));
}

export function slotsOf(bytes: Buffer = Buffer.alloc(0)): Slots {
  const all = new Float64Array(new Uint8Array(bytes).buffer);
  const size = all.length / 3;
  return { chunks: all.subarray(0, size), versions: all.subarray(size, size * 2), lengths: all.subarray(size * 2) };
}

export async function addSegment(sql: Sql, collection: CollectionRow, entries: readonly Entry[]): Promise<void> {
  const postings = new Postings();
  const occupants = entries.map(({ text, ...entry }, slot) => {
    let length = 0;
    readTerms(text, (term, kind) => {
      const { high, low } = hashTerm(term);
      postings.add(high, low, slot, 1);
      if (kind === 'word') length++;
    });
    return { ...entry, length };
  });
  await write(sql, collection, occupants, postings);
  for (let group; (group = mergeable(await listSegments(sql, collection)));) await rewrite(sql, collection, group);
}

/** Segments of like size, so that a chunk is rewritten only a few times. Large ones are left, which bounds a merge's memory. */
function mergeable(segments: Segment[]): Segment[] | undefined {
  const small = segments.filter(({ size, blocks }) => size < maxSlots / mergeCount && blocks < maxBlocks / mergeCount);
  const tier = ({ size }: Segment): number => Math.floor(Math.log2(size) / Math.log2(mergeCount));
  return small
    .map((segment) => small.filter((other) => tier(other) === tier(segment)).slice(0, mergeCount))
    .find((group) => group.length === mergeCount);
}

/** Hides the chunks of these versions. With `erase`, nothing is left of their terms, nor of any other dead slot's. */
export async function removeVersions(
  sql: Sql,
  collection: CollectionRow,
  removed: readonly number[],
  erase: boolean,
): Promise<void> {
  const gone = new Set(removed);
  for (const segment of await listSegments(sql, collection)) {
    let { live, length } = segment;
    if (removed.some((version) => version >= segment.oldest && version <= segment.newest)) {
      const key = slotsKey(segment);
      const { versions, lengths } = slotsOf((await readBlocks(sql, [key])).get(key));
      versions.forEach((version, slot) => {
        if (!gone.has(version)) return;
        versions[slot] = 0;
        length -= lengths[slot] ?? 0;
        live--;
      });
      if (live < segment.live) {
        await sql.query('UPDATE knowledge_blocks SET bytes = $2 WHERE id = $1', key, Buffer.from(versions.buffer));
        await sql.query('UPDATE knowledge_segments SET live = $2, length = $3 WHERE id = $1', segment.id, live, length);
      }
    }
    if (live === 0) await drop(sql, segment);
    else if (live < (erase ? segment.size : segment.size / 2)) await rewrite(sql, collection, [segment]);
  }
}

export async function dropSketches(sql: Sql, collection: CollectionRow): Promise<void> {
  for (const segment of await listSegments(sql, collection)) {
    await sql.query('DELETE FROM knowledge_blocks WHERE id = $1', sketchesKey(segment));
    await sql.query('UPDATE knowledge_segments SET name = $2 WHERE id = $1', segment.id, randomUUID());
  }
}

/** Makes one segment of the live slots of these. */
async function rewrite(sql: Sql, collection: CollectionRow, segments: Segment[]): Promise<void> {
  const postings = new Postings();
  const occupants: Occupant[] = [];
  const size = sketchSize(collection.dimensions ?? 0);
  for (const segment of segments) {
    const keys = Array.from({ length: segment.blocks }, (_, block) => blockKey(segment, block));
    const blocks = await readBlocks(sql, [slotsKey(segment), sketchesKey(segment), ...keys]);
    const { chunks, versions, lengths } = slotsOf(blocks.get(slotsKey(segment)));
    const sketches = blocks.get(sketchesKey(segment));
    const moved = Int32Array.from(versions, (version, slot) => {
      if (version === 0) return -1;
      const sketch = sketches?.subarray(slot * size, (slot + 1) * size) ?? null;
      return occupants.push({ id: chunks[slot] ?? 0, version, length: lengths[slot] ?? 0, sketch }) - 1;
    });
    const keep: Postings['add'] = (high, low, slot, count) => {
      const target = moved[slot] ?? -1;
      if (target >= 0) postings.add(high, low, target, count);
    };
    for (const key of keys) unpack(blocks.get(key) ?? Buffer.alloc(0), keep);
    await drop(sql, segment);
  }
  await write(sql, collection, occupants, postings);
}

async function drop(sql: Sql, segment: Segment): Promise<void> {
  const range = [slotsKey(segment), blockKey(segment, segment.blocks)];
  await sql.query('DELETE FROM knowledge_blocks WHERE id >= $1 AND id < $2', ...range);
  await sql.query('DELETE FROM knowledge_segments WHERE id = $1', segment.id);
}

async function write(sql: Sql, collection: CollectionRow, occupants: Occupant[], postings: Postings): Promise<void> {
  const blocks = postings.pack();
  const versions = occupants.map(({ version }) => version);
  const lengths = occupants.map(({ length }) => length);
  const [segment = { id: 0 }] = await sql.query<{ id: number }>(
    `INSERT INTO knowledge_segments (collection, name, size, live, length, blocks, oldest, newest)
     VALUES ($1, $2, $3, $3, $4, $5, $6, $7) RETURNING id`,
    collection.id,
    randomUUID(),
    occupants.length,
    lengths.reduce((sum, length) => sum + length, 0),
    blocks.length,
    Math.min(...versions),
    Math.max(...versions),
  );
  const slots = Float64Array.from([...occupants.map(({ id }) => id), ...versions, ...lengths]);
  const blank = Buffer.alloc(sketchSize(collection.dimensions ?? 0));
  const sketches = occupants.some(({ sketch }) => sketch) ? occupants.map(({ sketch }) => sketch ?? blank) : [];
  const rows = [
    { id: slotsKey(segment), bytes: Buffer.from(slots.buffer) },
    { id: sketchesKey(segment), bytes: Buffer.concat(sketches) },
    ...blocks.map((bytes, block) => ({ id: blockKey(segment, block), bytes })),
  ];
  await sql.insert(
    'knowledge_blocks',
    rows.filter(({ bytes }) => bytes.length > 0),
  );
}
