import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { request } from 'undici';
import { parseLargeJson } from '../../src/api/http/large-json.js';
import { readSource } from '../../src/media/sources.js';
import { until } from '../support/client.js';
import { bytesOf, form, type Gallery, inline, openGallery, partsOf, recording } from './gallery.js';

const mebibyte = 1024 * 1024;
const media = { max_bytes: '6MB', max_request_bytes: '8MB', max_count: 3, max_in_flight: '8MB' };

describe('uploads', () => {
  let gallery: Gallery;
  const large = recording(5 * mebibyte);
  const heard = () => bytesOf(partsOf(gallery.upstream.requests.at(-1), 'input_audio')[0].input_audio.data);
  const file = (value: Buffer | string, filename = 'a.wav') => ({ field: 'file', filename, value });

  beforeAll(async () => void (gallery = await openGallery({}, { media })));
  beforeEach(() => gallery.reset());
  afterAll(() => gallery.close());

  it('keeps a file name in UTF-8, and takes the query as one part', async () => {
    const query = {
      field: 'query',
      filename: 'blob',
      type: 'application/json',
      value: '{"session_id":"合同","content":"看"}',
    };
    await gallery.gateway.query(...form([query, file('Terms.', '合同 é.txt'), file('', '')]));
    const { data } = await gallery.gateway.get(`/sessions/${encodeURIComponent('合同')}/messages`);
    expect(data.items[0]).toMatchObject({
      content: '看',
      attachments: [{ name: '合同 é.txt', type: 'file', size: 6 }],
    });
  });

  it('takes a large body that is chunked, compressed, or broken into lines', async () => {
    const data = large.toString('base64').replace(/.{76}/g, '$&\r\n');
    const json = Buffer.from(JSON.stringify({ agent: 'omni', attachments: [{ data }] }).replaceAll('/', '\\/'));
    const headers = { 'content-type': 'application/json' };
    for (const options of [
      { headers, body: Readable.from([json]) },
      { headers: { ...headers, 'content-encoding': 'gzip' }, body: gzipSync(json, { level: 1 }) },
    ]) {
      gallery.reset();
      const response = await request(`${gallery.gateway.url}/agent/query`, { method: 'POST', ...options });
      expect(await response.body.json()).toMatchObject({ code: 0 });
      expect(heard().equals(large)).toBe(true);
    }
  });

  const small = inline(recording());
  it.each<[string, () => unknown, number, RegExp]>([
    ['no list', () => small, 400, /must be a list/],
    ['no object', () => ['abc'], 400, /attachments\[0] must be an object/],
    ['neither url nor data', () => [{ type: 'image' }], 400, /either url or data/],
    ['both', () => [{ ...small, url: 'data:;base64,AAAA' }], 400, /either url or data/],
    ['an unknown field', () => [{ ...small, mediaType: 'audio/wav' }], 400, /"mediaType".*media_type/],
    ['an unknown type', () => [{ ...small, type: 'hologram' }], 400, /type must be one of/],
    ['bad base64', () => [{ data: 'not base64!' }], 400, /not valid base64/],
    ['plain text for base64', () => [{ data: 'hello world again' }], 400, /not valid base64/],
    ['a wrong label', () => [{ ...small, type: 'image' }], 400, /labelled as image/],
    ['a missing URL', () => [{ url: gallery.serve('/a', large) + 'x' }], 400, /404/],
    ['too many', () => Array(4).fill(small), 400, /max_count/],
    ['one too large', () => [inline(recording(7 * mebibyte))], 413, /max_bytes/],
    ['too large together', () => [inline(large), { url: gallery.serve('/a', large) }], 413, /max_request_bytes/],
    ['far too large', () => Array(3).fill(inline(large)), 413, /max_request_bytes/],
    ['none, and no content', () => [], 400, /content is required/],
  ])('refuses attachments with %s', async (_, attachments, status, message) => {
    const answer = await gallery.gateway.query({ agent: 'omni', attachments: attachments() });
    expect([answer.status, answer.body.message, answer.data]).toEqual([status, expect.stringMatching(message), null]);
  });

  it.each<[string, () => Parameters<typeof form>[0], number, RegExp]>([
    ['a file too large', () => [file(recording(7 * mebibyte))], 413, /max_bytes/],
    ['too many files', () => Array(4).fill(file(recording())), 400, /max_count/],
    ['an empty file', () => [file('')], 400, /empty file/],
    ['an unknown field', () => [{ field: 'sessionId', value: 'a' }], 400, /"session_id"/],
    ['a field twice', () => Array(2).fill({ field: 'content', value: 'a' }), 400, /twice/],
    ['bad JSON', () => [{ field: 'metadata', value: '{' }], 400, /JSON in its field "metadata"/],
    ['too much text', () => [{ field: 'content', value: 'a'.repeat(5 * mebibyte) }], 413, /4194304/],
  ])('refuses a form with %s', async (_, parts, status, message) => {
    const answer = await gallery.gateway.query(...form(parts()));
    expect([answer.status, answer.body.message]).toEqual([status, expect.stringMatching(message)]);
  });

  it('refuses a form that is cut off, and large bodies where no media belongs', async () => {
    const [body, options] = form([file(recording())]);
    expect((await gallery.gateway.query(body.subarray(0, 500), options)).body.message).toMatch(/cut off/);
    expect((await gallery.gateway.post('/v1/chat/completions', body, options)).status).toBe(415);
    expect((await gallery.gateway.post('/approvals/1', { data: inline(large).data })).status).toBe(413);
    expect((await gallery.gateway.query({ content: 'a'.repeat(5 * mebibyte), attachments: [small] })).status).toBe(413);
  });

  it('lets an upload wait while another holds the memory, and text go by', async () => {
    let finish = () => {};
    gallery.upstream.handler = () => new Promise((resolve) => (finish = () => resolve('First.')));
    const upload = () => gallery.gateway.query({ agent: 'omni', attachments: [inline(large)] });
    const first = upload();
    await until(() => gallery.upstream.requests.length === 1);
    gallery.upstream.handler = () => 'Later.';
    const second = upload();
    for (let turn = 0; turn < 30; turn++) await gallery.gateway.query({ content: 'Text.' });
    expect(gallery.upstream.requests).toHaveLength(31);
    finish();
    expect([(await first).data.content, (await second).data.content]).toEqual(['First.', 'Later.']);
  });
});

describe('decoding', () => {
  it('reads JSON with long strings as JSON.parse does', () => {
    const long = fc
      .string({ unit: fc.constantFrom('"', '\\', 'a', 'é', '\n'), minLength: 1 })
      .map((text) => text.repeat(4200));
    const key = fc.constantFrom('data', 'url', 'content', '"data"');
    const item = fc.dictionary(key, fc.oneof(long, key, fc.array(fc.oneof(key, long), { maxLength: 2 })));
    const check = (items: unknown) => {
      const json = JSON.stringify({ items });
      expect(JSON.stringify(parseLargeJson(Buffer.from(json), 'application/json')) === json).toBe(true);
    };
    fc.assert(fc.property(fc.array(item, { maxLength: 3 }), check), { seed: 7, numRuns: 60 });
  });

  it('takes base64 in either alphabet, and never skips a character that is none', () => {
    const check = (array: Uint8Array, encoding: 'base64' | 'base64url', at: number, stray: string) => {
      const data = Buffer.from(array).toString(encoding);
      expect(readSource({ data }, 'it').data).toEqual(Buffer.from(array));
      const cut = at % data.length;
      expect(() => readSource({ data: data.slice(0, cut) + stray + data.slice(cut) }, 'it')).toThrow('base64');
    };
    const encodings = fc.constantFrom('base64' as const, 'base64url' as const);
    fc.assert(
      fc.property(fc.uint8Array({ minLength: 1 }), encodings, fc.nat(), fc.constantFrom('!', '%', 'é', '.'), check),
      { seed: 7 },
    );
  });
});
