import { LRUCache } from 'lru-cache';
import type { Sql } from './database.js';
import { blockOf, hashTerm, type Postings, unpack } from './postings.js';
import { blockKey, readBlocks, type Segment, sketchesKey, type Slots, slotsKey, slotsOf } from './segments.js';
import { estimator } from './sketches.js';
import { queryTerms } from './terms.js';

const k1 = 1.2;
const b = 0.75;

export interface Scored {
  readonly chunk: number;
  readonly score: number;
}

/** What a search may find. */
export interface Scope {
  readonly segments: readonly (Segment & Slots)[];
  /** Absent: all. */
  readonly versions?: ReadonlySet<number>;
}

// What a key names never changes, and each search reads the list of segments anew, so no replica can be out of date.
const slotCache = new LRUCache<string, Slots>({ maxSize: 64 * 2 ** 20, ttl: 3_600_000, updateAgeOnGet: true });
const sketchCache = new LRUCache<string, DataView>({ maxSize: 512 * 2 ** 20, ttl: 600_000, updateAgeOnGet: true });
// Merges leave entries that nobody asks for again.
setInterval(() => [slotCache, sketchCache].map((cache) => cache.purgeStale()), 60_000).unref();

export async function withSlots(sql: Sql, segments: Segment[]): Promise<Scope['segments']> {
  const loaded = [];
  for (const segment of segments) {
    const name = `${segment.name}:${segment.live}`;
    const slots = slotCache.get(name) ?? slotsOf((await readBlocks(sql, [slotsKey(segment)])).get(slotsKey(segment)));
    slotCache.set(name, slots, { size: 1024 + slots.chunks.buffer.byteLength });
    loaded.push({ ...segment, ...slots });
  }
  return loaded;
}

/** BM25 as Lucene has it, over the whole collection, scaled so that each term once in a chunk of average length makes 1. */
export async function rankByKeywords(sql: Sql, scope: Scope, text: string, limit: number): Promise<Scored[]> {
  const terms = [...queryTerms(text)].map(([term, weight]) => ({ hash: hashTerm(term), weight }));
  if (terms.length === 0) return [];
  const segments = scope.segments.filter(({ blocks }) => blocks > 0);
  const keyOf = (segment: Segment, high: number): number => blockKey(segment, blockOf(high, segment.blocks));
  const blocks = await readBlocks(
    sql,
    terms.flatMap(({ hash }) => segments.map((segment) => keyOf(segment, hash.high))),
  );
  const total = (field: 'live' | 'length' | 'size'): number => scope.segments.reduce((sum, one) => sum + one[field], 0);
  const averageLength = total('length') / total('live') || 1;
  const scores = new Float64Array(total('size'));
  const starts = new Map<Segment, number>();
  scope.segments.reduce((start, segment) => (starts.set(segment, start), start + segment.size), 0);

  // A term's rarity is known only once all its live postings have been counted.
  const places = new Int32Array(scores.length);
  const shares = new Float64Array(scores.length);
  let fullMatch = 0;
  for (const { hash, weight } of terms) {
    let found = 0;
    for (const segment of segments) {
      const { versions, lengths } = segment;
      const start = starts.get(segment) ?? 0;
      const note: Postings['add'] = (_high, _low, slot, count) => {
        if (versions[slot] === 0) return;
        places[found] = start + slot;
        shares[found++] = count / (count + k1 * (1 - b + (b * (lengths[slot] ?? 0)) / averageLength));
      };
      const block = blocks.get(keyOf(segment, hash.high));
      if (block) unpack(block, note, hash);
    }
    const rarity = weight * Math.log(1 + (total('live') - found + 0.5) / (found + 0.5));
    fullMatch += rarity / (1 + k1);
    for (let at = 0; at < found; at++) {
      const place = places[at] ?? 0;
      scores[place] = (scores[place] ?? 0) + rarity * (shares[at] ?? 0);
    }
  }

  const best = new Best(limit, 0);
  for (const segment of segments) {
    const start = starts.get(segment) ?? 0;
    best.scan(segment, scope.versions, (slot) => (scores[start + slot] ?? 0) / fullMatch);
  }
  return best.list();
}

/** By estimated cosine. */
export async function rankBySketches(sql: Sql, scope: Scope, query: Float32Array, limit: number): Promise<Scored[]> {
  const estimate = estimator(query);
  const best = new Best(limit, -Infinity);
  for (const segment of scope.segments) {
    const sketches = sketchCache.get(segment.name) ?? (await loadSketches(sql, segment));
    if (sketches.byteLength > 0) best.scan(segment, scope.versions, (slot) => estimate(sketches, slot));
  }
  return best.list();
}

async function loadSketches(sql: Sql, segment: Segment): Promise<DataView> {
  const bytes = (await readBlocks(sql, [sketchesKey(segment)])).get(sketchesKey(segment));
  const sketches = new DataView(new Uint8Array(bytes ?? []).buffer);
  sketchCache.set(segment.name, sketches, { size: 1024 + sketches.byteLength });
  return sketches;
}

/** Of equal scores, the chunk that was stored first. */
export const bestFirst = (one: Scored, other: Scored): number => other.score - one.score || one.chunk - other.chunk;

/** Keeps the highest scores above a floor. */
class Best {
  private kept: Scored[] = [];
  private last: Scored;

  constructor(
    private readonly limit: number,
    floor: number,
  ) {
    this.last = { chunk: 0, score: floor };
  }

  scan({ chunks, versions }: Slots, passing: Scope['versions'], scoreOf: (slot: number) => number): void {
    for (let slot = 0; slot < versions.length; slot++) {
      const version = versions[slot];
      if (!version || passing?.has(version) === false) continue;
      const score = scoreOf(slot);
      const chunk = chunks[slot] ?? 0;
      if (score < this.last.score || (score === this.last.score && chunk > this.last.chunk)) continue;
      if (this.kept.push({ chunk, score }) >= this.limit * 2) this.last = this.list().at(-1) ?? this.last;
    }
  }

  list(): Scored[] {
    return (this.kept = this.kept.sort(bestFirst).slice(0, this.limit));
  }
}
