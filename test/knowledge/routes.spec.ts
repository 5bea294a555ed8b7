import { existsSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { closeAll } from '../access/harness.js';
import { pdf, typed } from '../media-processing/samples.js';
import { add, found, inspect, keptDirectory, longText, search, settled, start, upload } from './service-harness.js';

afterEach(closeAll);

it('offers a file picker in Swagger UI, and keeps it from generated clients', async () => {
  const gateway = await start();
  const forms = async (path: string) => (await gateway.get(path)).text.match(/"title": ?"One file"/g) ?? [];
  expect([(await forms('/docs/swagger-ui-init.js')).length, await forms('/openapi.json')]).toEqual([2, []]);
});

const refusal = (status: number, error: string, words: RegExp) => ({
  status,
  body: { error, message: expect.stringMatching(words) },
});

it('adds texts, finds them in the shape of sources, replaces and deletes them', async () => {
  const gateway = await start();
  const documents = [
    { id: 'refunds', title: 'Refunds', url: 'https://shop.example/r', text: 'A refund takes five days.' },
    { id: 7, text: '订单退款流程说明', metadata: { lang: 'zh' } },
  ];
  expect(await gateway.post('/knowledge/docs/documents', { documents })).toMatchObject({
    status: 200,
    data: { items: [{ id: 'refunds', status: 'ready', chunks: 1 }, { id: '7' }] },
  });
  const [{ id, ...first }] = documents as any[];
  expect((await search(gateway, 'refunds')).data).toMatchObject({
    degraded: false,
    items: [{ document_id: id, ...first, page: null, score: expect.any(Number) }],
  });
  expect(await found(gateway, '退款', { filter: { lang: ['zh', 'ja'] } })).toEqual(['7']);
  expect(await found(gateway, '退款', { filter: { lang: 'en' } })).toEqual([]);

  await gateway.call('PUT', '/knowledge/docs/documents/refunds', { text: 'It takes a week.' });
  expect([await found(gateway, 'five'), await found(gateway, 'week')]).toEqual([[], ['refunds']]);
  expect((await gateway.delete('/knowledge/docs/documents/refunds')).data).toEqual({ documents: 1 });
  expect((await gateway.delete('/knowledge/docs/documents/refunds')).body.error).toBe('document_not_found');
  expect(await found(gateway, 'week')).toEqual([]);
  expect((await gateway.post('/knowledge/docs/delete', { ids: [], filter: {} })).status).toBe(400);
  expect((await gateway.post('/knowledge/docs/delete', { filter: { lang: 'zh' } })).data).toEqual({ documents: 1 });
  const events = (await gateway.get('/audit')).data.items.map((event: any) => event.type);
  expect(events).toEqual(['documents.deleted', 'documents.deleted', 'documents.submitted', 'documents.submitted']);
});

it('takes thousands of texts at once, and lists them page by page', async () => {
  const gateway = await start();
  const texts = Object.fromEntries(Array.from({ length: 2500 }, (_, at) => [`文/${at}`, `Item word${at}.`]));
  expect((await add(gateway, texts, 'docs/documents?async=true')).status).toBe(202);
  expect((await add(gateway, texts)).status).toBe(200);
  const ids = [];
  for (let cursor = ''; cursor !== null;) {
    const { data } = await gateway.get(`/knowledge/docs/documents?limit=1000&status=ready&cursor=${cursor}`);
    ids.push(...data.items.map((item: any) => item.id));
    cursor = data.next_cursor;
  }
  expect(ids).toEqual(Object.keys(texts).sort());
  expect((await gateway.get('/knowledge')).data.items).toMatchObject([{ name: 'docs', documents: 2500, pending: 0 }]);
  expect(await found(gateway, 'item', { top_k: 100 })).toHaveLength(100);
});

it('names an upload by its file, so that a retry changes nothing', async () => {
  const gateway = await start();
  const file: [string, Buffer] = ['法务/合同.pdf', await pdf([typed('The lease ends in May.'), typed('Rent is due.')])];
  const [first] = (await upload(gateway, [file], { metadata: '{"year":2030}' })).data.items;
  expect(first).toMatchObject({ id: file[0], title: file[0], pages: 2, pages_read: 2, metadata: { year: 2030 } });
  expect((await upload(gateway, [file], { metadata: '{"year":2030}' })).data.items).toEqual([first]);
  expect((await search(gateway, 'rent')).data.items).toMatchObject([{ page: 2 }]);
  for (const path of [encodeURIComponent(file[0]), encodeURI(file[0])]) {
    const { data } = await gateway.get(`/knowledge/docs/documents/${path}?limit=1`);
    expect(data).toMatchObject({ id: file[0], items: [{ position: 0, page: 1 }], next_cursor: '1' });
  }
});

it('fails a bad file with its cause, and keeps its neighbours and its earlier version', async () => {
  const gateway = await start();
  await upload(gateway, [['old.txt', 'Apples are red.']], { id: 'a.pdf', title: 'Fruit' });
  const files: [string, string][] = [
    ['a.pdf', '%PDF-1.7 cut off'],
    ['good.md', 'Pears are green.'],
    ['empty.txt', ''],
  ];
  expect(await upload(gateway, files)).toMatchObject(
    refusal(400, 'invalid_media', /2 of 3 .*"a.pdf": .*"empty.txt": /),
  );
  expect([await found(gateway, 'apples'), await found(gateway, 'pears')]).toEqual([['a.pdf'], ['good.md']]);
  expect((await gateway.get('/knowledge/docs/documents?status=failed')).data.items).toMatchObject([
    { id: 'a.pdf', title: 'Fruit', chunks: 1, error: 'invalid_media' },
    { id: 'empty.txt', chunks: 0, error_message: expect.stringMatching(/empty|no text/) },
  ]);
});

it('refuses what is past a limit or is ambiguous, and stores none of it', async () => {
  const gateway = await start({ knowledge: { docs: { max_file_bytes: '1KB', max_queued: 3 } } });
  const post = (body: unknown, headers = {}) => gateway.post('/knowledge/docs/documents', body, { headers });
  const texts = (length: number) => ({ documents: Array.from({ length }, (_, id) => ({ id, text: 'a' })) });
  const huge = JSON.stringify({ documents: [{ text: 'a'.repeat(16 * 1024 * 1024) }] });
  const invalid = (words: RegExp) => refusal(400, 'invalid_request', words);
  const cases: [() => Promise<unknown>, object][] = [
    [() => upload(gateway, [['a.txt', 'a'.repeat(1025)]]), refusal(413, 'media_too_large', /max_file_bytes/)],
    [
      () =>
        upload(
          gateway,
          Array.from({ length: 101 }, (_, at) => [`${at}`, 'a']),
        ),
      invalid(/100 files/),
    ],
    [
      () =>
        upload(
          gateway,
          [
            ['a', 'a'],
            ['b', 'b'],
          ],
          { id: 'x' },
        ),
      invalid(/one file/),
    ],
    [
      () =>
        upload(gateway, [
          ['a', 'a'],
          ['a', 'b'],
        ]),
      invalid(/Two different/),
    ],
    [() => upload(gateway, [], { title: 'x' }), invalid(/"file"/)],
    [() => post(huge), refusal(413, 'body_too_large', /16777216/)],
    [() => post(gzipSync(huge), { 'content-encoding': 'gzip' }), refusal(413, 'body_too_large', /16777216/)],
    [() => post(texts(10_001)), invalid(/10000/)],
    [() => post(texts(4)), refusal(429, 'knowledge_queue_full', /max_queued/)],
    [() => post({ documents: [{ text: 'a' }, { content: 'b' }] }), invalid(/documents\[1\].*"content"/)],
    [() => post({ documents: [{ text: 'a', title: 'a'.repeat(2001) }] }), invalid(/title/)],
    [() => add(gateway, { ['a'.repeat(1025)]: 'a' }), invalid(/1024 bytes/)],
    [() => add(gateway, { '..': 'a' }), invalid(/neither/)],
    [() => post({ documents: [{ text: 'a', metadata: { a: 'a'.repeat(16_384) } }] }), invalid(/metadata.*16384/)],
    [() => gateway.call('PUT', '/knowledge/docs/documents/a', { id: 'b', text: 'a' }), invalid(/path/)],
    [() => search(gateway, 'a'.repeat(4001)), invalid(/4000/)],
    [() => search(gateway, 'a', { top_k: 101 }), invalid(/top_k/)],
    [() => search(gateway, 'a', { filter: { year: { gt: 1 } } }), invalid(/filter/)],
    [() => search(gateway, 'a', { filter: { year: Array(1001).fill(1) } }), invalid(/1000/)],
    [() => gateway.get('/knowledge/docs/documents?cursor=nonsense!'), invalid(/cursor/)],
    [() => search(gateway, 'a', {}, 'constructor'), refusal(404, 'knowledge_not_found', /GET \/knowledge/)],
  ];
  for (const [send, expected] of cases) expect(await send()).toMatchObject(expected);
  expect((await gateway.get('/knowledge/docs/documents')).data.items).toEqual([]);
});

it('keeps every digit of long integers in ids, metadata and filters', async () => {
  const gateway = await start();
  const long = 2n ** 60n;
  const documents = [long, long + 1n].map((id) => ({ id, text: 'An order.', metadata: { order: id } }));
  await gateway.post('/knowledge/docs/documents', { documents });
  expect(await found(gateway, 'order', { filter: { order: long + 1n } })).toEqual([`${long + 1n}`]);
});

it('refuses files past 100 MB together', async () => {
  const file = Buffer.alloc(34 * 1024 * 1024);
  const files = ['a', 'b', 'c'].map((name): [string, Buffer] => [name, file]);
  expect(await upload(await start(), files)).toMatchObject(refusal(413, 'media_too_large', /together/));
});

it('takes a JSON body larger than that of a query', async () => {
  const gateway = await start();
  expect((await add(gateway, { wide: `Start.${' '.repeat(5 * 1024 * 1024)}End.` })).status).toBe(200);
});

it('splits a document anew when it is sent under other settings', async () => {
  const env = keptDirectory();
  const before = await start({}, env);
  await add(before, { law: longText(10) });
  await before.close();
  const after = await start({ knowledge: { docs: { chunk_size: 32 } } }, env);
  expect((await inspect(after, 'law')).chunks).toBe(1);
  await add(after, { law: longText(10) }, 'docs/documents?async=true');
  await settled(after);
  expect((await inspect(after, 'law')).chunks).toBeGreaterThanOrEqual(10);
});

it('opens no index when nothing needs one', async () => {
  const env = keptDirectory();
  const gateway = await start({ knowledge: {} }, env);
  expect((await gateway.get('/knowledge')).data.items).toEqual([]);
  expect((await search(gateway, 'a', { user_id: 'ann' }, '_memory')).status).toBe(404);
  expect(existsSync(`${env.DATA_DIR}/knowledge.db`)).toBe(false);
});

it('describes both kinds of body in its OpenAPI document', async () => {
  const { paths, components } = (await (await start()).get('/openapi.json')).body;
  const { content, description } = paths['/knowledge/{name}/documents'].post.requestBody;
  expect(Object.keys(content)).toEqual(['application/json']);
  expect(description).toMatch(/multipart\/form-data.*DocumentUpload/);
  expect(components.schemas.DocumentUpload.properties.file.items.format).toBe('binary');
});

it.each([
  [{ embedding: 'chet' }, /knowledge\.docs\.embedding.*Did you mean "chat"/],
  [{ chunk_size: 100, chunk_overlap: 51 }, /chunk_overlap.*half/],
  [{ rerank: { model: 'chat', candidates: 101 } }, /candidates.*100/],
])('does not start with %j', async (docs, words) => {
  await expect(start({ knowledge: { docs } })).rejects.toThrow(words);
});
