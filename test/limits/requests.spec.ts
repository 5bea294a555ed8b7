import { newSession, useShop } from '../api/shop.js';
import type { Answer } from '../support/client.js';
import type { Gateway } from '../support/gateway.js';
import { letters, named, nested } from './support.js';

const shop = useShop();
let gateway: Gateway;
beforeAll(async () => void (gateway = await shop.start({ config: { ...shop.config(), knowledge: { policies: {} } } })));

const ask = (fields: object, headers = {}) => gateway.query({ content: 'Hello.', ...fields }, { headers });
const complete = (fields: object) =>
  gateway.post('/v1/chat/completions', { model: 'orders', messages: [{ role: 'user', content: 'Hello.' }], ...fields });
const search = (filter: object) => gateway.post('/knowledge/policies/search', { query: 'refunds', filter });
const pings = (length: number) => Array.from({ length }, (_, id) => ({ jsonrpc: '2.0', id, method: 'ping' }));
const acceptsBoth = { headers: { accept: 'application/json, text/event-stream' } };
const note = Buffer.from('A note.').toString('base64');

/** An object whose JSON has exactly this many bytes. */
const ofBytes = (bytes: number) => ({ description: letters(bytes - '{"description":""}'.length) });

function form(fields: number) {
  const part = (index: number) => `--cut\r\nContent-Disposition: form-data; name="f${index}"\r\n\r\n\r\n`;
  const body = `${Array.from({ length: fields }, (_, index) => part(index)).join('')}--cut--\r\n`;
  return gateway.post('/agent/query', body, { headers: { 'content-type': 'multipart/form-data; boundary=cut' } });
}

const limits: [string, number, (size: number) => Promise<Answer>, string][] = [
  ['characters of an Idempotency-Key', 256, (size) => ask({}, { 'idempotency-key': letters(size) }), '256 characters'],
  ['characters of an X-User-Id', 256, (size) => ask({}, { 'x-user-id': letters(size) }), '256 characters'],
  ['bytes of metadata', 16_384, (size) => ask({ metadata: ofBytes(size) }), '16384 bytes'],
  ['levels of metadata', 32, (size) => ask({ metadata: nested(size) }), '32 levels'],
  ['bytes of an output schema', 65_536, (size) => ask({ output_schema: ofBytes(size) }), '65536 bytes'],
  ['levels of an output schema', 32, (size) => ask({ output_schema: { default: nested(size - 1) } }), '32 levels'],
  ['wait_seconds', 3600, (size) => ask({ wait_seconds: size }), '0 to 3600'],
  ['fields of a form', 64, form, '64 fields'],
  [
    "characters of an attachment's name",
    255,
    (size) => ask({ attachments: [{ data: note, name: letters(size) }] }),
    '255',
  ],
  // No folder is allowed, so nothing is opened.
  ['characters of a media URL', 8192, (size) => ask({ attachments: [{ url: 'file:///'.padEnd(size, 'a') }] }), '8192'],
  [
    "characters of a decision's reason",
    2000,
    (size) => gateway.post('/approvals/none', { decision: 'deny', reason: letters(size) }),
    '2000 characters',
  ],
  [
    'messages of a chat completion',
    10_000,
    (size) => complete({ messages: Array(size).fill({ role: 'user', content: 'a' }) }),
    '10000 messages',
  ],
  ['messages of an MCP batch', 100, (size) => gateway.post('/mcp', pings(size), acceptsBoth), '100 messages'],
  ['stop texts', 4, (size) => complete({ stop: Array(size).fill('END') }), 'up to 4 texts'],
  ['characters of a stop text', 256, (size) => complete({ stop: letters(size) }), '256 characters'],
  ['fields of a filter', 1000, (size) => search(named(size, () => [])), '1000 values'],
  [
    'ids to delete',
    10_000,
    (size) => gateway.post('/knowledge/policies/delete', { ids: Array(size).fill('a') }),
    '10000 document ids',
  ],
];

it.each(limits)('takes the most %s, %d, and refuses one more', async (_what, most, send, message) => {
  const [within, past] = [await send(most), await send(most + 1)];
  expect([past.status, past.text]).toEqual([400, expect.stringContaining(message)]);
  expect(within.status).toBeLessThan(500);
  expect(within.text).not.toContain(message);
});

it.each([
  ['modalities', { modalities: { toString: 1 } }],
  ['messages[0].content[0]', { messages: [{ role: 'user', content: [{ type: { toString: 1 } }] }] }],
])('names %s when it is an object that cannot be made text', async (param, fields) => {
  expect(await complete(fields)).toMatchObject({ status: 400, body: { error: { param } } });
});

it("takes an A2A part's data 32 levels deep, and no deeper", async () => {
  const send = async (levels: number) => {
    const message = { messageId: newSession(), role: 'ROLE_USER', parts: [{ data: nested(levels) }] };
    const request = { jsonrpc: '2.0', id: 1, method: 'SendMessage', params: { message } };
    return (await gateway.post('/a2a', request, { headers: { 'a2a-version': '1.0' } })).body.error?.message;
  };
  expect([await send(32), await send(33)]).toEqual([undefined, expect.stringContaining('32 levels')]);
});

it('refuses a path parameter past 4096 characters', async () => {
  const read = async (length: number) => (await gateway.get(`/sessions/${letters(length)}/messages`)).body.error;
  expect([await read(4096), await read(4097)]).toEqual(['session_not_found', 'invalid_request']);
});

describe('a page ends once it holds 8 MiB', () => {
  const mebibytes = 3;
  const session_id = newSession();
  beforeAll(async () => {
    shop.script(letters(mebibytes * 2 ** 20));
    for (const turn of [1, 2, 3, 4]) await ask({ session_id, content: `Turn ${turn}.` });
  });

  it.each([
    ['messages', `/sessions/${session_id}/messages?limit=100`, 8],
    ['runs', `/runs?session_id=${session_id}`, 4],
  ])('of %s, and the next goes on from there', async (_what, path, total) => {
    const pages = [(await gateway.get(path)).data];
    while (pages.at(-1).next_cursor) pages.push((await gateway.get(`${path}&cursor=${pages.at(-1).next_cursor}`)).data);
    const all = pages.flatMap(({ items }) => items.map(({ run_id, role }: any) => `${run_id} ${role}`));

    expect([all.length, new Set(all).size]).toEqual([total, total]);
    for (const { items } of pages) expect(JSON.stringify(items.slice(0, -1)).length).toBeLessThan(8 * 2 ** 20);
  });
});

it('names 100 of the documents in an audit event, and counts all', async () => {
  const documents = Array.from({ length: 101 }, (_, id) => ({ id, text: 'A text.' }));
  await gateway.post('/knowledge/policies/documents?async=true', { documents });
  const [event] = (await gateway.get('/audit?type=documents.submitted')).data.items;
  expect([event.arguments.documents, event.arguments.ids.length]).toEqual([101, 100]);
});
