import { randomUUID } from 'node:crypto';
import { jest } from '@jest/globals';
import fc from 'fast-check';
import type { Chunk, Collection, KnowledgeIndex, Query, Upload } from '../../src/knowledge/index/index.js';
import { queryTerms, readTerms } from '../../src/knowledge/index/terms.js';

export const upload = (id: string, more: Partial<Upload> = {}): Upload => ({
  id,
  title: '',
  metadata: {},
  mediaType: 'text/plain',
  hash: `hash of ${id}`,
  bytes: Buffer.from(`bytes of ${id}`),
  ...more,
});

export interface Written extends Partial<Upload> {
  id: string;
  chunks: (string | Chunk)[];
}

export const take = (index: KnowledgeIndex, { base }: Collection, more = {}) =>
  index.take({ bases: [base], leaseMs: 60_000, limit: 10_000, maxBytes: 1e9, ...more });

/** Takes documents all the way to being searchable. */
export async function add(index: KnowledgeIndex, collection: Collection, documents: Written[], model = 'small') {
  const chunks = new Map(
    documents.map((one) => [one.id, one.chunks.map((text) => (typeof text === 'string' ? { text } : text))]),
  );
  await index.enqueue(
    collection,
    documents.map(({ id, ...more }) => upload(id, more)),
  );
  const jobs = await take(index, collection);
  await index.stage(
    jobs.map((job) => ({ job, from: 0, chunks: chunks.get(job.id)! })),
    model,
  );
  await index.publish(jobs);
}

/** BM25 straight from its definition. */
function bm25(texts: Map<string, string>, query: string): Map<string, number> {
  const read = [...texts].map(([key, text]) => {
    const one = { key, terms: [] as string[], length: 0 };
    readTerms(text, (term, kind) => (one.terms.push(term), (one.length += Number(kind === 'word'))));
    return one;
  });
  const average = read.reduce((sum, { length }) => sum + length, 0) / read.length || 1;
  const scores = new Map<string, number>();
  let fullMatch = 0;
  for (const [term, weight] of queryTerms(query)) {
    const having = read.filter(({ terms }) => terms.includes(term));
    const rarity = Math.log(1 + (read.length - having.length + 0.5) / (having.length + 0.5));
    fullMatch += (weight * rarity) / 2.2;
    for (const { key, terms, length } of having) {
      const count = terms.filter((one) => one === term).length;
      scores.set(
        key,
        (scores.get(key) ?? 0) + (weight * rarity * count) / (count + 1.2 * (0.25 + (0.75 * length) / average)),
      );
    }
  }
  return new Map([...scores].map(([key, score]) => [key, score / fullMatch]));
}

function randomVectors(count: number, dimensions: number): number[][] {
  let state = 1;
  const next = () => (state = (state * 48271) % 2147483647) / 2147483647 - 0.5;
  return Array.from({ length: count }, () => Array.from({ length: dimensions }, () => next() + next() + next()));
}

const dot = (one: number[], other: number[]) => one.reduce((sum, value, at) => sum + value * other[at]!, 0);
const cosine = (one: number[], other: number[]) => dot(one, other) / Math.sqrt(dot(one, one) * dot(other, other));

/** What every index does. `open` gives another replica on the same database each time. */
export function indexContract(open: () => KnowledgeIndex): void {
  let index: KnowledgeIndex;
  let replica: KnowledgeIndex;
  let here: Collection;
  beforeAll(() => void ([index, replica] = [open(), open()]));
  afterAll(() => Promise.all([index.close(), replica.close()]));
  beforeEach(() => void (here = { base: randomUUID(), tenant: 'acme' }));

  const keyword = async (text: string, more: Partial<Query> = {}, collection = here) =>
    (await replica.search(collection, { text, limit: 10, ...more })).keyword;
  const found = async (...asked: Parameters<typeof keyword>) => (await keyword(...asked)).map((hit) => hit.documentId);
  const nearest = async (values: number[], more: Partial<Query> = {}, model = 'small') =>
    (await replica.search(here, { vector: { model, values }, limit: 10, ...more })).vector;
  const stored = async (id: string) => (await index.documents(here, { ids: [id], limit: 1 }))[0];
  const begin = async (id: string, text: string, more = {}) => {
    await index.enqueue(here, [upload(id, more)]);
    const [job] = await take(index, here, more);
    await index.stage([{ job: job!, from: 0, chunks: [{ text }] }]);
    return job!;
  };

  describe('ingestion', () => {
    it('shows a document whole or not at all, and keeps what was said of it', async () => {
      const given = upload('合同/1', {
        title: 'Terms',
        url: 'https://example.com/1',
        metadata: { year: 2026, order: 2n ** 63n + 1n, deep: { a: [1] } },
      });
      expect(await index.enqueue(here, [given])).toMatchObject([{ id: given.id, status: 'queued', chunks: 0 }]);
      const [job] = await take(index, here);
      expect(job).toMatchObject({ ...given, bytes: expect.anything(), collection: here, staged: 0, reembed: false });
      expect(job!.bytes.toString()).toBe('bytes of 合同/1');
      const image = { mediaType: 'image/png', bytes: Buffer.from([0, 255]) };
      await index.stage([{ job: job!, from: 0, chunks: [{ text: 'refunds\0take a week', page: 1 }] }]);
      await index.stage([{ job: job!, from: 1, chunks: [{ text: 'a chart', page: 3, image }], report: 'read' }]);
      expect(await found('refund')).toEqual([]);
      expect(await index.chunks(here, given.id, { from: 0, limit: 9 })).toEqual([]);
      expect(await stored(given.id)).toMatchObject({ status: 'processing', report: 'read' });

      expect(await index.publish([job!])).toEqual([job!.token]);
      expect(await stored(given.id)).toMatchObject({
        status: 'ready',
        chunks: 2,
        hash: given.hash,
      });
      expect(await keyword('refund')).toMatchObject([
        {
          title: 'Terms',
          url: given.url,
          metadata: given.metadata,
          page: 1,
          position: 0,
          text: 'refunds take a week',
          figure: false,
        },
      ]);
      expect(await keyword('chart')).toMatchObject([{ position: 1, figure: true }]);
      const [figure] = await index.chunks(here, given.id, { from: 1, limit: 1 });
      expect([figure!.image!.mediaType, figure!.image!.bytes.toString('hex')]).toEqual(['image/png', '00ff']);
      expect(await index.collections(here.base)).toMatchObject([
        { ...here, documents: 1, pending: 0, failed: 0, chunks: 2 },
      ]);
    });

    it('keeps the old version until its replacement is published, and when that fails', async () => {
      await add(index, here, [{ id: 'a', chunks: ['old'], metadata: { edition: 1 } }]);
      await index.fail(await begin('a', 'broken', { metadata: { edition: 2 } }), 'The file is corrupt.');
      expect(await stored('a')).toMatchObject({ status: 'failed', error: 'The file is corrupt.', chunks: 1 });
      const job = await begin('a', 'new', { metadata: { edition: 3 } });
      expect(await keyword('old broken new', { filter: { edition: 1 } })).toMatchObject([{ text: 'old' }]);
      expect(await found('old broken new', { filter: { edition: [2, 3] } })).toEqual([]);
      await index.publish([job]);
      expect(await keyword('old broken new')).toMatchObject([{ text: 'new', metadata: { edition: 3 } }]);
      expect((await stored('a'))!.error).toBeUndefined();
    });

    it('hands over an upload of any size as it came', async () => {
      const sizes = [0, 9_000_001];
      const given = sizes.map((size) => upload(`${size}`, { bytes: Buffer.alloc(size, '0123456') }));
      await index.enqueue(here, given);
      const jobs = await take(index, here);
      expect(jobs.map(({ bytes, reembed }, at) => bytes.equals(given[at]!.bytes) && !reembed)).toEqual([true, true]);
    });

    it('fails a document without chunks', async () => {
      await add(index, here, [{ id: 'a', chunks: [] }]);
      expect(await stored('a')).toMatchObject({ status: 'failed', error: 'The document has no text.' });
      await begin('b', 'held');
      expect(await take(replica, here)).toEqual([]);
      expect(await index.collections(here.base)).toMatchObject([{ documents: 2, pending: 1, failed: 1, chunks: 0 }]);
    });

    it('lets the next taker go on from what is staged, and shuts out the first', async () => {
      const lapsed = await begin('a', 'first', { leaseMs: 0 });
      const [job] = await take(replica, here);
      expect(job!.staged).toBe(1);
      expect(await index.renew([lapsed, job!], 60_000)).toEqual([job!.token]);
      expect(await index.stage([{ job: lapsed, from: 0, chunks: [{ text: 'stale' }] }])).toEqual([]);
      expect(await index.publish([lapsed])).toEqual([]);
      await index.fail(lapsed, 'too late');
      for (const text of ['draft', 'second']) await replica.stage([{ job: job!, from: 1, chunks: [{ text }] }]);
      await replica.publish([job!]);
      expect(await index.chunks(here, 'a', { from: 0, limit: 9 })).toEqual([{ text: 'first' }, { text: 'second' }]);
    });

    it('publishes nothing of a document that was deleted or replaced meanwhile', async () => {
      const deleted = await begin('a', 'deleted');
      await index.delete(here, { ids: ['a'] });
      const replaced = await begin('a', 'replaced');
      const latest = await begin('a', 'latest');
      expect(await index.publish([deleted, replaced, latest])).toEqual([latest.token]);
      expect(await keyword('deleted replaced latest')).toMatchObject([{ text: 'latest' }]);
    });

    it('gives up a job that keeps killing its worker, and spares those that were taken with it', async () => {
      await index.enqueue(here, [upload('poison'), upload('fine')]);
      const ids = async () => (await take(index, here, { leaseMs: 0 })).map(({ id }) => id);
      expect([await ids(), await ids(), await ids(), await ids()]).toEqual([
        ['poison', 'fine'],
        ['poison'],
        ['poison'],
        ['fine'],
      ]);
      expect(await stored('poison')).toMatchObject({ status: 'failed', error: expect.stringContaining('3 times') });
    });

    it('does not count a release against a job, and holds it back for the delay', async () => {
      await index.enqueue(here, [upload('a')]);
      for (let round = 0; round < 4; round++) await index.release(await take(index, here), 0);
      await index.release(await take(index, here), 60_000);
      expect(await take(index, here)).toEqual([]);
      expect(await stored('a')).toMatchObject({ status: 'queued' });
    });

    it('gives each job to one of the replicas that ask at once, within their limits', async () => {
      await index.enqueue(
        here,
        [...'abcdef'].map((id) => upload(id)),
      );
      const taken = await Promise.all([
        take(index, here, { limit: 2 }),
        take(replica, here, { maxBytes: 1 }),
        take(replica, here, { maxBytes: 30 }),
      ]);
      expect(taken.map(({ length }) => length)).toEqual([2, 1, 3]);
      expect(new Set(taken.flat().map(({ id }) => id)).size).toBe(6);
    });

    it('lets tenants take turns', async () => {
      for (const tenant of ['large', 'small']) await index.enqueue({ ...here, tenant }, [upload('a'), upload('b')]);
      const tenant = async () => (await take(index, here, { limit: 1 }))[0]!.collection.tenant;
      expect([await tenant(), await tenant(), await tenant()]).toEqual(['large', 'small', 'large']);
    });

    it.each(['x'.repeat(2049), 'a\0b', '\ud800'])('refuses an id that cannot be stored (%#)', async (id) => {
      await expect(index.enqueue(here, [upload('fine'), upload(id)])).rejects.toMatchObject({
        error: 'invalid_request',
      });
      expect(await index.collections(here.base)).toEqual([]);
    });
  });

  describe('keyword search', () => {
    it('scores by BM25 after any run of additions, replacements and deletions', async () => {
      const text = fc
        .array(fc.constantFrom('refund', 'orders', 'order', 'the', '退款', '款', 'ORD-1', '!'), { minLength: 1 })
        .map((words) => words.join(' '));
      const step = fc.tuple(
        fc.constantFrom(...'abcdefghijkl'),
        fc.option(fc.array(text, { minLength: 1, maxLength: 4 })),
      );
      const property = fc.asyncProperty(
        fc.array(step, { minLength: 15, maxLength: 30 }),
        text,
        async (steps, query) => {
          const collection = { ...here, tenant: randomUUID() };
          const documents = new Map<string, string[]>();
          for (const [id, chunks] of steps) {
            await (chunks ? add(index, collection, [{ id, chunks }]) : index.delete(collection, { ids: [id] }));
            documents.set(id, chunks ?? []);
            const texts = [...documents].flatMap(([id, chunks]) =>
              chunks.map((text, at) => [`${id}${at}`, text] as const),
            );
            const expected = [...bm25(new Map(texts), query)].map(([key, score]) => [key, expect.closeTo(score, 9)]);
            const hits = await keyword(query, { limit: 100 }, collection);
            expect(Object.fromEntries(hits.map((hit) => [hit.documentId + hit.position, hit.score]))).toEqual(
              Object.fromEntries(expected),
            );
            expect(await keyword(query, { limit: 2 }, collection)).toEqual(hits.slice(0, 2));
          }
        },
      );
      await fc.assert(property, { seed: 8, numRuns: 4, endOnFailure: true });
    });

    it("is not swayed by another tenant's documents", async () => {
      await add(index, here, [{ id: 'a', chunks: ['refund policy'] }]);
      const before = await keyword('refund secret');
      await add(index, { ...here, tenant: 'other' }, [{ id: 'a', chunks: ['refund', 'refund at length', 'secret'] }]);
      expect(await keyword('refund secret')).toEqual(before);
      expect(await index.delete({ ...here, tenant: 'other' }, {})).toBe(1);
      expect(await keyword('refund secret')).toEqual(before);
    });

    it('finds Chinese words and titles, and takes no text for syntax', async () => {
      await add(index, here, [
        { id: 'zh', chunks: ['订单退款流程说明'] },
        { id: 'en', title: 'Shipping', chunks: ['It takes a week.'] },
      ]);
      expect(await found('退款')).toEqual(['zh']);
      expect(await found(`"shipped" -week* OR NEAR(') $1; --\0`)).toEqual(['en']);
      expect(await found('nothing')).toEqual([]);
    });

    it('finds every part of a document too large for one segment', async () => {
      const chunks = Array.from({ length: 5200 }, (_, at) => `common part${at}x`);
      await add(index, here, [{ id: 'a', chunks }]);
      for (const at of [0, 1023, 1024, 4095, 5199]) expect((await keyword(`common part${at}x`))[0]!.position).toBe(at);
    });
  });

  describe('filters', () => {
    it('apply before the cut, to both rankings', async () => {
      const crowd = Array.from({ length: 400 }, (_, at) => ({
        id: `${at}`,
        chunks: [{ text: 'tea', vector: [1, 0] }],
        metadata: { user: 'bo' },
      }));
      const far = { text: 'tea among many other words', vector: [-1, 1] };
      await add(index, here, [
        ...crowd,
        { id: 'far', chunks: [far], metadata: { user: 'al', year: 2026, tags: ['x', true] } },
      ]);
      for (const filter of [{ user: 'al' }, { user: ['al', 'bo'], year: 2026 }, { tags: true }]) {
        expect(await found('tea', { filter, limit: 1 })).toEqual(['far']);
        expect(await nearest([1, 0], { filter, limit: 1 })).toMatchObject([{ documentId: 'far' }]);
        expect(await index.documents(here, { filter, limit: 5 })).toMatchObject([{ id: 'far' }]);
      }
      for (const filter of [{ user: [] }, { year: '2026' }, { user: 'bo', year: 2026 }, { "') --": 1 }]) {
        expect(await found('tea', { filter })).toEqual([]);
        expect(await index.delete(here, { filter })).toBe(0);
      }
    });
  });

  describe('vector search', () => {
    it.each([
      [1500, 61],
      [20, 3072],
    ])('gives the exact best ten of %i vectors of %i dimensions', async (count, dimensions) => {
      const [query, ...vectors] = randomVectors(count + 1, dimensions);
      const documents = vectors.map((vector, at) => ({ id: `${at}`, chunks: [{ text: 'x', vector }] }));
      for (let at = 0; at < count; at += count / 5) await add(index, here, documents.slice(at, at + count / 5));
      const expected = vectors
        .map((vector, at) => ({ id: `${at}`, score: cosine(vector, query!) }))
        .sort((a, b) => b.score - a.score);
      await index.delete(here, { ids: [expected[0]!.id] });
      expect(await nearest(query!)).toMatchObject(
        expected.slice(1, 11).map(({ id, score }) => ({ documentId: id, score: expect.closeTo(score, 4) })),
      );
    });

    it('refuses vectors of another model or length, and those without a direction', async () => {
      await add(index, here, [{ id: 'a', chunks: [{ text: 'x', vector: [1, 0] }] }]);
      const mismatch = { error: 'embedding_mismatch' };
      await expect(nearest([1, 0], {}, 'large')).rejects.toMatchObject(mismatch);
      await expect(nearest([1, 0, 0])).rejects.toMatchObject(mismatch);
      await expect(
        add(index, here, [{ id: 'b', chunks: [{ text: 'x', vector: [1, 0] }] }], 'large'),
      ).rejects.toMatchObject(mismatch);
      for (const vector of [[0, 0], [NaN, 1], Array(16_001).fill(1)]) {
        await expect(add(index, here, [{ id: 'b', chunks: [{ text: 'x', vector }] }])).rejects.toThrow(
          '1 to 16000 finite',
        );
      }
    });

    it('embeds the kept text again for another model, while keywords go on working', async () => {
      await add(index, here, [
        { id: 'a', title: 'Drinks', metadata: { kind: 1 }, chunks: [{ text: 'tea', vector: [1, 0] }] },
      ]);
      await add(index, here, [{ id: 'b', chunks: ['no vector'] }]);
      expect(await nearest([1, 0])).toHaveLength(1);
      expect(await index.reembed(here, 'small')).toBe(1);
      const overtaken = await take(index, here);
      expect(await index.reembed(here, 'large')).toBe(1);
      expect(await index.renew(overtaken, 1000)).toEqual([]);
      expect(await nearest([0, 0, 1], {}, 'large')).toEqual([]);
      expect(await found('tea')).toEqual(['a']);

      for (const job of await take(index, here)) {
        expect(job.reembed).toBe(true);
        const [chunk] = await index.chunks(here, job.id, { from: 0, limit: 9 });
        await index.stage([{ job, from: 0, chunks: [{ ...chunk!, vector: [0, 0, 1] }] }], 'large');
        await index.publish([job]);
      }
      expect(await nearest([0, 0, 1], { filter: { kind: 1 } }, 'large')).toMatchObject([
        { title: 'Drinks', text: 'tea' },
      ]);
      expect(await index.collections(here.base, here.tenant)).toMatchObject([
        { embedding: { model: 'large', dimensions: 3 } },
      ]);
      expect(await index.reembed(here, 'large')).toBe(0);
    });
  });

  it('lists by cursor and by status', async () => {
    await add(
      index,
      here,
      [...'bB中a'].map((id) => ({ id, chunks: ['x'] })),
    );
    await index.enqueue(here, [upload('c'), upload('c')]);
    const ids = async (more: object) =>
      (await index.documents(here, { limit: 3, ...more })).map(({ id }) => id).join('');
    expect([await ids({}), await ids({ after: 'b' }), await ids({ status: 'queued' }), await ids({ ids: [] })]).toEqual(
      ['Bab', 'c中', 'c', ''],
    );
  });

  it('erases by filter whatever state a document is in', async () => {
    const metadata = { user: 'al' };
    await add(index, here, [
      { id: 'ready', chunks: ['tea'], metadata },
      { id: 'failed', chunks: [], metadata },
      { id: 'moving', chunks: ['tea'] },
      { id: 'other', chunks: ['tea'] },
    ]);
    await index.enqueue(here, [upload('queued', { metadata }), upload('moving', { metadata })]);
    expect(await index.delete(here, { filter: metadata })).toBe(4);
    expect([await found('tea'), await take(index, here)]).toEqual([['other'], []]);
    expect(await index.delete(here, {})).toBe(1);
    expect(await index.collections(here.base)).toEqual([]);
  });

  it('drops a search that has waited over ten seconds for its turn', async () => {
    const clock = jest.spyOn(Date, 'now').mockReturnValue(Date.now() - 10_001);
    await expect(keyword('tea').finally(() => clock.mockRestore())).rejects.toMatchObject({
      error: 'store_unavailable',
    });
  });

  it('gives a named lease to one holder at a time, and shows what that one noted', async () => {
    const name = here.base;
    const both = async (ms: number) => [
      await index.lease(name, 'one', ms, 'a'),
      await replica.lease(name, 'two', 60_000, 'b'),
    ];
    expect(await replica.note(name)).toBeUndefined();
    expect([await both(60_000), await replica.note(name)]).toEqual([[true, false], { text: 'a', held: true }]);
    expect(await both(0)).toEqual([true, true]);
    await replica.lease(name, 'two', 0, 'done');
    expect(await index.note(name)).toEqual({ text: 'done', held: false });
  });
}
