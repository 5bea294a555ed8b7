import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { run } from '../../src/cli/ingest/ingest.js';
import { Following } from '../../src/knowledge/sources/following.js';
import { openIndex } from '../../src/knowledge/index/open.js';
import { pdf, typed } from '../media-processing/samples.js';
import { startGateway, temporaryDirectory } from '../support/gateway.js';
import { until } from '../support/redis.js';

let folder: ReturnType<typeof temporaryDirectory>;
let closers: (() => Promise<unknown>)[];
beforeEach(() => void ([folder, closers] = [temporaryDirectory(), []]));
afterEach(async () => {
  for (const close of closers.reverse()) await close();
  folder.remove();
});

const at = (path: string) => join(folder.path, path);

function write(files: Record<string, string | Buffer>) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), content);
  }
}

async function start(docs: object) {
  const models = { main: { base_url: 'http://127.0.0.1:9/v1', model: 'unused' } };
  const gateway = await startGateway({
    config: { models, agents: { support: { instructions: 'Help.' } }, knowledge: { docs } },
  });
  closers.push(gateway.close);
  async function ingest(...operands: string[]) {
    let said = '';
    const code = await run(
      { operands, values: { url: gateway.url }, switches: new Set() },
      { write: (text) => (said += text) },
    );
    return { code, said };
  }
  const found = async (query: string) =>
    (await gateway.post('/knowledge/docs/search', { query })).data.items.map((item) => item.document_id).sort();
  return { gateway, ingest, found };
}

test('files and folders are uploaded, and each failure is named with its cause', async () => {
  write({
    'in/政策/退款 a#1.md': '七天内可以退款',
    'in/scan.pdf': await pdf([typed('Refund terms'), '0 0 595 400 re f']),
    'in/broken.pdf': '%PDF-1.4\nnothing\n%%EOF',
    'in/empty.txt': '',
    'in/large.txt': 'a'.repeat(8_000_000),
    'in/.hidden.md': 'Refund',
    'in/slides.pptx': 'Refund',
    'fees.csv': 'Item;Fee\nRefund;5',
    'other/fees.csv': 'Item;Fee',
  });
  const { ingest, found } = await start({ max_file_bytes: '1MB' });
  const { code, said } = await ingest('docs', ...['in', 'fees.csv', 'other/fees.csv', 'missing'].map(at));
  for (const line of [
    /failed +broken.pdf: .*damaged/,
    /failed +empty.txt: .*empty/,
    /failed +large.txt: .*max_file_bytes/,
    /failed .*other.fees.csv: .*same id/,
    /failed .*missing: .*ENOENT/,
    /warning +scan.pdf: page 2 is unread/,
    /skipped +slides.pptx: .*type/,
    /Skipped 2 /,
    /3 ready, 5 failed/,
  ]) {
    expect(said).toMatch(line);
  }
  expect([code, await found('refund 退款')]).toEqual([1, ['fees.csv', 'scan.pdf', '政策/退款 a#1.md']]);
  expect((await ingest('docs', at('fees.csv'))).code).toBe(0);
  await expect(ingest('docs')).rejects.toThrow(/no "source"/);
  await expect(ingest('nothing', at('in'))).rejects.toThrow(/no such knowledge base/);
});

test('a base follows its folder from start-up, beside documents from the API', async () => {
  write({ 'docs/a.md': 'Refund in a week', 'docs/b.md': 'Refund by post', 'docs/c.md': 'Refund in cash' });
  const { gateway, ingest, found } = await start({ source: at('docs') });
  await until(async () => (await found('refund')).length === 3);
  await gateway.post('/knowledge/docs/documents', { documents: [{ id: 'own', text: 'Refund desk' }] });

  write({ 'docs/a.md': 'Refund in a month' });
  rmSync(at('docs/b.md'));
  expect(await ingest('docs')).toEqual({
    code: 0,
    said: expect.stringContaining('0 added, 1 changed, 1 unchanged, 1 removed'),
  });
  expect([await found('refund'), await found('month')]).toEqual([['a.md', 'c.md', 'own'], ['a.md']]);

  write({ 'docs/c.md': Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex') });
  expect(await ingest('docs')).toEqual({ code: 1, said: expect.stringMatching(/failed +c.md/) });
  expect(await found('cash')).toEqual(['c.md']);

  rmSync(at('docs'), { recursive: true });
  await expect(ingest('docs')).rejects.toThrow(/Nothing was deleted/);
  expect((await gateway.get('/knowledge/docs/sync')).data).toMatchObject({ status: 'failed', removed: 0 });
  expect(await found('refund')).toEqual(['a.md', 'c.md', 'own']);
});

test('a base looks at its source again by itself, also after a reload', async () => {
  write({ 'docs/a.md': 'Refund' });
  const { gateway, found } = await start({ source: { url: at('docs'), every: '100ms' } });
  await until(async () => (await found('refund')).length === 1);
  await gateway.reload();
  write({ 'docs/b.md': 'Refund too' });
  expect(await until(async () => (await found('too'))[0])).toBe('b.md');
});

test('one replica synchronises at a time, and the others show its progress', async () => {
  const index = openIndex({ file: at('index.db') });
  let [rounds, finish] = [0, () => {}];
  const synchroniser = {
    async run({ tally }) {
      rounds++;
      tally.added = 7;
      await new Promise<void>((resolve) => (finish = resolve));
    },
  };
  const replicas = [1, 2].map(
    () => new Following({ base: 'docs', everyMs: 600_000, index, synchroniser, report() {} }),
  );
  closers.push(() => index.close(), ...replicas.map((replica) => () => (finish(), replica.close())));
  await until(async () => (await replicas[1].view()).added === 7);
  for (const replica of replicas)
    expect(await replica.start(true)).toMatchObject({ status: 'running', started: false });
  finish();
  await until(async () => (await replicas[0].view()).status === 'done');
  expect(rounds).toBe(1);
});
