import { jest } from '@jest/globals';
import fc from 'fast-check';
import { temporaryDirectory } from '../../test/support/gateway.js';
import { commitOf, hour, newKey, recordingLogger } from '../../test/support/store-contract.js';
import { createMask } from '../observability/masking.js';
import { maxCounted, RunReader } from '../runs/views/reader.js';
import { logIndex } from '../runs/commits/run-index.js';
import { withWait } from '../runs/session/turns.js';
import { openStore } from '../store/open.js';
import type { Store } from '../store/store.js';
import { LogBook, maxFieldsLength, maxRunLogBytes, maxUnsavedLines, runLogName } from './log-book.js';
import { promptView, totalOf } from './prompt.js';
import { aliveForMs, liveReplicas, sendPulse } from './replicas.js';
import { maxRows, Totals, type Window } from './totals.js';

let store: Store;
let directory: ReturnType<typeof temporaryDirectory>;

beforeEach(async () => {
  directory = temporaryDirectory();
  ({ store } = await openStore({ kind: 'embedded', directory: directory.path }, recordingLogger()));
});
afterEach(async () => {
  jest.restoreAllMocks();
  await store.close();
  directory.remove();
});

describe('totals', () => {
  const run = 'orders\trun\t';
  const calls = async (tenant: string, window: Window) =>
    (await new Totals(store, 'reader').read(tenant, window)).reduce((sum, { rows }) => sum + (rows[run]?.[0] ?? 0), 0);

  it('count each batch once, whether a failed commit was applied or not', async () => {
    const fate = fc.constantFrom('ok', 'lost', 'applied');
    const property = fc.asyncProperty(fc.array(fc.tuple(fate, fate), { maxLength: 8 }), async (rounds) => {
      const tenant = newKey();
      const fates = ['ok', 'ok'];
      const replicas = fates.map((_, index) => {
        const commit: Store['commit'] = async (...given) => {
          const conflict = fates[index] === 'lost' ? undefined : await store.commit(...given);
          if (fates[index] === 'ok' || conflict) return conflict;
          throw new Error('The store is down.');
        };
        return new Totals({ read: store.read.bind(store), commit }, `replica ${index}`);
      });
      for (const round of [...rounds, ['ok', 'ok']]) {
        Object.assign(fates, round);
        for (const replica of replicas) replica.add([[tenant, { [run]: [1] }]]);
        await Promise.allSettled(replicas.map((replica) => replica.save()));
      }
      expect([await calls(tenant, '1h'), await calls(tenant, '7d')]).toEqual(Array(2).fill(2 * rounds.length + 2));
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });

  it('are kept for all of each window, and no old bucket is taken for a new one', async () => {
    const start = Date.UTC(2040, 0, 1);
    const totals = new Totals(store, 'replica');
    const after = async (ms: number) => {
      jest.spyOn(Date, 'now').mockReturnValue(start + ms);
      totals.add([['acme', { [run]: [1] }]]);
      await totals.save();
      return [await calls('acme', '1h'), await calls('acme', '24h'), await calls('acme', '7d')];
    };
    expect(await after(0)).toEqual([1, 1, 1]);
    expect(await after(hour + 60_000)).toEqual([1, 2, 2]);
    expect(await after(168 * hour)).toEqual([1, 1, 3]);
    expect(await after(171 * hour)).toEqual([1, 2, 2]);
  });

  it('wait an hour for the store, and no longer', async () => {
    const start = Date.now();
    const totals = new Totals(store, 'replica');
    for (const ms of [0, 2, hour + 1]) {
      jest.spyOn(Date, 'now').mockReturnValue(start + ms);
      totals.add([['acme', { [run]: [1] }]]);
    }
    await totals.save();
    expect(await calls('acme', '24h')).toBe(2);
  });

  it('put the names past the limit together', async () => {
    const totals = new Totals(store, 'replica');
    const rows = Array.from({ length: maxRows + 2 }, (_, n) => [`orders\ttool\t${n}`, [1]]);
    totals.add([['acme', { ...Object.fromEntries(rows), [run]: [1] }]]);
    await totals.save();
    const saved = Object.assign({}, ...(await totals.read('acme', '1h')).map((bucket) => bucket.rows));
    expect([Object.keys(saved).length, saved['orders\ttool\t(other)'], saved[run]]).toEqual([maxRows + 2, [2], [1]]);
  });
});

it('lists a replica once, until its pulses stop', async () => {
  const shared: any = { exclusive: false, addToIndex: store.addToIndex.bind(store) };
  const pulse = (id: string, count = 0) => ({ id, running: [['acme', count] as const], breakers: [], queues: [] });
  const start = Date.now();
  const clock = jest.spyOn(Date, 'now');
  const seenAt = async (ms: number) => {
    clock.mockReturnValue(start + ms);
    return (await liveReplicas(store, pulse('a'), 'acme')).map(({ id, running_runs }) => id + running_runs);
  };
  for (const ms of [0, 1]) {
    clock.mockReturnValue(start + ms);
    await sendPulse(shared, pulse('b', ms));
  }
  expect([await seenAt(2), await seenAt(aliveForMs + 2)]).toEqual([['a0', 'b1'], ['a0']]);
});

it('counts waiting runs up to a limit', async () => {
  const entries = Array.from({ length: maxCounted + 1 }, () => ({ member: newKey(), score: Date.now() }));
  await store.addToIndex('runs:queued:acme', entries, { keepMs: hour, capacity: 5000 });
  expect(await new RunReader(store, {} as any).count({ tenant: 'acme' }, { status: 'queued' })).toBe(maxCounted);
});

it("remembers a run's last ten waits", () => {
  let run: any = {};
  for (let from = 0; from < 11; from++) run = { waits: withWait(run, { for: 'retry', from }) };
  expect([run.waits.length, run.waits[0].from]).toEqual([10, 1]);
});

describe('the log book', () => {
  const reader: any = { find: async () => ({ record: { tenant: 'acme', id: 'one' }, run: { agent: 'orders' } }) };
  const stored = async (level: 'info' | 'warn' | 'error') =>
    (await store.list({ indexes: [logIndex(level)], keepMs: hour, containing: [], limit: 5000 })).map(({ member }) =>
      JSON.parse(member.slice(member.indexOf('{'))),
    );
  function open() {
    const [book, output] = [new LogBook('replica', createMask()), recordingLogger()];
    return { book, output, logger: book.around(output) };
  }

  it('counts what comes too fast, spares the other levels, and loses nothing to an outage', async () => {
    const { book, output, logger } = open();
    for (let count = 0; count <= maxUnsavedLines; count++) logger.info({}, 'refused');
    logger.error({}, 'broken');
    logger.debug({}, 'detail');
    jest.spyOn(store, 'addToIndex').mockRejectedValueOnce(new Error('The store is down.'));
    await expect(book.save(store, reader)).rejects.toThrow('down');
    await book.save(store, reader);
    expect(await stored('info')).toHaveLength(maxUnsavedLines);
    expect(await stored('warn')).toMatchObject([{ fields: { count: 1 } }]);
    expect(await stored('error')).toMatchObject([{ message: 'broken' }]);
    expect(output.lines).toHaveLength(maxUnsavedLines + 3);
  });

  it('masks a line before it cuts it, and keeps only what a log shows of an error', async () => {
    const { book, logger } = open();
    logger.warn({ password: 'hunter2', long: 'x'.repeat(maxFieldsLength) }, 'long');
    logger.error(
      { err: Object.assign(new Error('no', { cause: new Error('token=abc') }), { request: 'a prompt' }) },
      'failed',
    );
    await book.save(store, reader);
    const [[long], [failed]] = [await stored('warn'), await stored('error')];
    expect(long).toMatchObject({
      masked: ['fields'],
      fields: { cut: expect.stringMatching(/^\{"password":"\*\*\*"/) },
    });
    expect(long.fields.cut).toHaveLength(maxFieldsLength);
    expect(failed.fields.err).toMatch(/^Error: no\nCaused by Error: token=\*\*\*\n +at /);
    expect(failed.fields.err).not.toContain('a prompt');
  });

  it("bounds a run's own lines", async () => {
    const { book, logger } = open();
    const key = newKey();
    const runId = `${key}0123456789ab`;
    await store.commit(commitOf(key), {});
    for (let count = 0; count < 40; count++) logger.warn({ run_id: runId, text: 'x'.repeat(2000) }, 'tool failed');
    await book.save(store, reader);
    const [{ length } = ''] = (await store.read(key, { documents: [runLogName(runId)] })).documents;
    expect([length > maxRunLogBytes - 2500, length <= maxRunLogBytes]).toEqual([true, true]);
  });
});

it("scales a prompt's parts to exactly the reported total", () => {
  const size = fc.nat(100_000);
  const parts = fc.record({ instructions: size, history: size, question: fc.integer({ min: 1, max: 99 }) });
  const property = fc.property(parts, fc.integer({ min: 1, max: 1e6 }), (estimates, inputTokens) => {
    expect(totalOf(promptView(estimates, { inputTokens, outputTokens: 0 }))).toBe(inputTokens);
  });
  fc.assert(property, { seed: 1 });
});
