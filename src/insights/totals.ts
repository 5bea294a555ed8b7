import pLimit from 'p-limit';
import { randomHex } from '../core/random.js';
import { digest } from '../runs/ids.js';
import { vacant } from '../runs/session/change.js';
import type { Store } from '../store/store.js';
import { addRow, type Rows } from './tally.js';

const minute = 60_000;
const day = 24 * 60 * minute;

/** Each has one bucket more than its length needs, since the last is still filling. */
export const windows = {
  '1h': { bucketMs: minute, buckets: 61 },
  '24h': { bucketMs: 30 * minute, buckets: 49 },
  '7d': { bucketMs: 180 * minute, buckets: 57 },
} as const;
export type Window = keyof typeof windows;

export const maxRows = 500;
const maxKeyLength = 400;
const tenantsAtOnce = 16;
const unsavedForMs = 60 * minute;
const keptMs = 8 * day;

export interface Bucket {
  readonly start: number;
  readonly rows: Rows;
}

interface Batch {
  /** Higher than that of the replica's batch before it. */
  readonly at: number;
  readonly rows: Rows;
}

const keyOf = (tenant: string): string => digest(['totals', tenant, '']);

function placeOf(window: Window, time: number): { document: string; start: number } {
  const { bucketMs, buckets } = windows[window];
  const number = Math.floor(time / bucketMs);
  return { document: `${window}:${number % buckets}`, start: number * bucketMs };
}

const placesOf = ({ at }: Batch): ReturnType<typeof placeOf>[] =>
  Object.keys(windows).map((window) => placeOf(window as Window, at));

function addRows(total: Rows, more: Rows): void {
  let size = Object.keys(total).length;
  for (const [whole, row] of Object.entries(more)) {
    let key = whole.slice(0, maxKeyLength);
    if (!total[key] && size++ >= maxRows) key = key.replace(/^(.*?\t.*?\t).+/s, '$1(other)');
    total[key] = addRow(total[key] ?? [], row).map((sum) => Number(sum.toPrecision(12)));
  }
}

/**
 * A tenant's totals are the documents of one record: a ring of buckets for each window, so they never grow. The
 * commit that adds a replica's batch also notes it, so a batch that is sent again is not added again.
 */
export class Totals {
  private readonly unsaved = new Map<string, Batch[]>();
  private lastAt = 0;

  constructor(
    private readonly store: Pick<Store, 'read' | 'commit'>,
    private readonly replica: string,
  ) {}

  add(tenants: Iterable<[tenant: string, rows: Rows]>): void {
    const at = (this.lastAt = Math.max(Date.now(), this.lastAt + 1));
    for (const [tenant, rows] of tenants) {
      const earlier = this.unsaved.get(tenant)?.filter((batch) => batch.at > at - unsavedForMs) ?? [];
      this.unsaved.set(tenant, [...earlier, { at, rows }]);
    }
  }

  /** What a failure leaves is saved by the next. */
  async save(): Promise<void> {
    await pLimit(tenantsAtOnce).map([...this.unsaved], async ([tenant, batches]) => {
      await this.saveBatches(keyOf(tenant), batches);
      if (this.unsaved.get(tenant) === batches) this.unsaved.delete(tenant);
    });
  }

  /** Oldest first. */
  async read(tenant: string, window: Window): Promise<Bucket[]> {
    const { bucketMs, buckets } = windows[window];
    const first = Date.now() - (buckets - 1) * bucketMs;
    const places = Array.from({ length: buckets }, (_, position) => placeOf(window, first + position * bucketMs));
    const { documents } = await this.store.read(keyOf(tenant), { documents: places.map(({ document }) => document) });
    return places.map(({ start }, position) => {
      const bucket = JSON.parse(documents[position] ?? 'null') as Bucket | null;
      return bucket?.start === start ? bucket : { start, rows: {} };
    });
  }

  private async saveBatches(key: string, batches: readonly Batch[]): Promise<void> {
    const names = [...new Set(batches.flatMap(placesOf).map(({ document }) => document))];
    const selection = { documents: ['added', ...names] };
    let snapshot = await this.store.read(key, selection);
    for (;;) {
      const [noted = '{}', ...texts] = snapshot.documents;
      const added = JSON.parse(noted) as Record<string, number>;
      const buckets = new Map(names.map((name, at) => [name, JSON.parse(texts[at] ?? 'null') as Bucket | null]));
      for (const batch of batches.filter(({ at }) => at > (added[this.replica] ?? 0))) {
        added[this.replica] = batch.at;
        for (const { document, start } of placesOf(batch)) {
          if ((buckets.get(document)?.start ?? 0) < start) buckets.set(document, { start, rows: {} });
          const bucket = buckets.get(document);
          if (bucket?.start === start) addRows(bucket.rows, batch.rows);
        }
      }
      const recent = Object.fromEntries(Object.entries(added).filter(([, at]) => at > Date.now() - day));
      const documents = [['added', recent] as const, ...buckets].map(
        ([name, value]) => [name, JSON.stringify(value)] as const,
      );
      // To whoever comes across the key, it reads as a session that does not exist.
      const commit = { key, expected: snapshot.version, version: randomHex(16), record: JSON.stringify(vacant) };
      const conflict = await this.store.commit({ ...commit, documents, ttlMs: keptMs }, selection);
      if (!conflict) return;
      snapshot = conflict;
    }
  }
}
