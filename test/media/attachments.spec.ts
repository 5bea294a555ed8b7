import { createHash, randomUUID } from 'node:crypto';
import { request } from 'undici';
import { until } from '../support/client.js';
import { temporaryDirectory } from '../support/gateway.js';
import { stores } from '../support/stores.js';
import { bytesOf, form, type Gallery, inline, openGallery, partsOf, picture, recording } from './gallery.js';

const idOf = (bytes: Buffer | string) => createHash('sha256').update(bytes).digest('hex').slice(0, 12);
const keys = ['acme', 'globex'].map((tenant) => ({ key: `${tenant}-key-0123456789abcdef`, tenant, roles: ['invoke'] }));
const as = (tenant: string) => ({ authorization: `Bearer ${tenant}-key-0123456789abcdef` });

describe.each(stores)('attachments on the $name store', (store) => {
  let gallery: Gallery;
  let client: ReturnType<Gallery['gateway']['with']>;
  let session_id: string;
  let red: Buffer;
  const sent = () => gallery.upstream.requests.at(-1);
  const history = async () => (await client.get(`/sessions/${session_id}/messages`)).data?.items;
  const download = async (path: string, headers = {}) => {
    const response = await request(client.url + path, { headers: { ...as('acme'), ...headers } });
    return { ...response, bytes: Buffer.from(await response.body.arrayBuffer()) };
  };
  const calling = (...calls: object[]) => {
    gallery.upstream.handler = () => {
      gallery.upstream.handler = () => 'Done.';
      return { calls: calls.map((given) => ({ name: 'copy', arguments: given })) };
    };
  };

  beforeAll(async () => {
    gallery = await openGallery(await store.env(), { auth: { keys } });
    client = gallery.gateway.with(as('acme'));
    red = await picture();
  });
  beforeEach(() => {
    gallery.reset();
    session_id = randomUUID();
  });
  afterEach(() => expect(gallery.upstream.violations).toEqual([]));
  afterAll(() => gallery.close());

  it('shows an image once, with its id, and only a note of it in later turns', async () => {
    expect((await client.query({ session_id, attachments: [inline(red, { name: 'red.png' })] })).status).toBe(200);
    expect(sent().messages[1].content.slice(-2)).toEqual([
      { type: 'text', text: `[Attached image, id ${idOf(red)}, named "red.png", image/png]` },
      { type: 'image_url', image_url: { url: expect.stringMatching(/^data:image\/jpeg;base64,\/9j\//) } },
    ]);
    await client.query({ session_id, content: 'And now?', attachments: [] });
    expect(partsOf(sent(), 'image_url')).toEqual([]);
    expect(sent().messages[1].content).toContain(`id ${idOf(red)}, named "red.png", image/png, no longer shown`);

    const [{ attachments }] = await history();
    expect(attachments).toMatchObject([{ id: idOf(red), type: 'image', media_type: 'image/png', size: red.length }]);
    expect((await download(attachments[0].url)).bytes.equals(red)).toBe(true);
  });

  it.each(['base64', 'multipart'])('passes 10 MB on unchanged, sent as %s', async (way) => {
    const bytes = recording(10 * 1024 * 1024);
    const metadata = { order: 9007199254740993n };
    const answer = await (way === 'base64'
      ? client.query({ agent: 'omni', metadata, attachments: [inline(bytes, { type: 'audio' })] })
      : client.query(
          ...form([
            { field: 'file', filename: 'a.wav', value: bytes },
            { field: 'agent', value: 'omni' },
            { field: 'metadata', value: '{"order":9007199254740993}' },
          ]),
        ));
    expect(answer.data).toMatchObject({ status: 'completed', metadata });
    expect(bytesOf(partsOf(sent(), 'input_audio')[0].input_audio.data).equals(bytes)).toBe(true);
  });

  it('gives a retry its run without fetching again, and refuses another body under its key', async () => {
    const body = { content: 'Look.', attachments: [{ url: gallery.serve('/a.png?signed=1', red) }] };
    const options = { headers: { 'idempotency-key': session_id } };
    const first = await client.query(body, options);
    gallery.files.clear();
    expect((await client.query(body, options)).data).toMatchObject({ status: 'completed', run_id: first.data.run_id });
    expect((await client.query({ ...body, attachments: [inline(red)] }, options)).status).toBe(422);
    expect([gallery.hits.length, gallery.upstream.requests.length]).toEqual([1, 1]);
  });

  it('continues a failed run with the media that it had stored', async () => {
    const body = { session_id, attachments: [{ url: gallery.serve('/a.png', red) }] };
    gallery.upstream.handler = () => ({ status: 500 });
    const failed = await client.query(body);
    gallery.reset();
    expect((await client.query(body)).data).toMatchObject({ status: 'completed', run_id: failed.data.run_id });
    expect([failed.status, gallery.hits, partsOf(sent(), 'image_url').length]).toEqual([503, [], 1]);
  });

  it('leaves the session and the key untouched by a refusal', async () => {
    const options = { headers: { 'idempotency-key': session_id } };
    const refused = await client.query(
      { session_id, attachments: [inline(red), inline(red.subarray(0, 70))] },
      options,
    );
    expect(refused.body).toMatchObject({ error: 'invalid_media', message: expect.stringMatching(/^attachments\[1]/) });
    expect(await history()).toBeUndefined();
    expect((await client.query({ session_id, attachments: [inline(red)] }, options)).status).toBe(200);
  });

  it.each([{ status: 400 }, { status: 413 }, { status: 400, body: { error: { code: 'data_inspection_failed' } } }])(
    'goes on with the session after an upstream refused its media with %j',
    async (refusal) => {
      gallery.upstream.handler = (body) => (partsOf(body, 'image_url').length > 0 ? refusal : 'Fine.');
      expect((await client.query({ session_id, attachments: [inline(red)] })).data.status).toBe('failed');
      expect((await client.query({ session_id, content: 'Never mind.' })).data.content).toBe('Fine.');
    },
  );

  it('keeps the media of background and queued runs until their turn', async () => {
    const colours = await Promise.all(['red', 'green', 'blue'].map((colour) => picture(colour)));
    await Promise.all(colours.map((one) => client.post('/agent/runs', { session_id, attachments: [inline(one)] })));
    await until(async () => (await history()).length === 6);
    expect(gallery.upstream.requests.map((body) => partsOf(body, 'image_url').length)).toEqual([1, 1, 1]);
  });

  it("lets a tool read an earlier turn's media, and shows what it made to the caller and the model", async () => {
    await client.query({ session_id, attachments: [inline(red)] });
    calling({ id: idOf(red), name: 'copy.png' }, { id: 'nothing' });
    const { data } = await client.query({ session_id, content: 'Copy it.' });
    expect(data.tool_calls.map(({ status }: any) => status)).toEqual(['ok', 'error']);
    expect(data.attachments).toMatchObject([{ type: 'image', name: 'copy.png' }]);
    const last = sent().messages.slice(-4);
    expect(last.map(({ role }: any) => role)).toEqual(['tool', 'tool', 'assistant', 'user']);
    expect(last[0].content).toContain(`[Attached image, id ${idOf(red)}`);
    expect(last[3].content.at(-1).type).toBe('image_url');
    expect((await download(data.attachments[0].url)).headers['content-type']).toBe('image/png');

    await client.query({ session_id, content: 'Thanks.' });
    expect(partsOf(sent(), 'image_url')).toEqual([]);
  });

  it('hands out nothing of a call that failed', async () => {
    calling({ id: idOf(red), fail: true });
    const { data } = await client.query({ attachments: [inline(red)] });
    expect(data).toMatchObject({ tool_calls: [{ status: 'error' }], attachments: [] });
  });

  it('serves a page as bytes to save, and its name as text', async () => {
    const page = '<!doctype html><html><body>Terms<script>document.title = 1</script></body></html>';
    calling({ id: idOf(page), name: '合同 "a"\r\nX-Extra: 1;.html' });
    const { data } = await client.query({ attachments: [inline(page, { media_type: 'text/html' })] });
    expect((await download(data.attachments[0].url)).headers).toMatchObject({
      'content-type': 'application/octet-stream',
      'x-content-type-options': 'nosniff',
      'content-disposition':
        'attachment; filename="__ _a___X-Extra_ 1_.html"; ' +
        "filename*=UTF-8''%E5%90%88%E5%90%8C%20%22a%22__X-Extra%3A%201%3B.html",
    });
  });

  it('shows media to no other tenant, user or session, and removes it with its own', async () => {
    await client.query({ session_id, user_id: 'ann', attachments: [inline(red)] });
    const [{ url }] = (await history())[0].attachments;
    const others = [as('globex'), { 'x-user-id': 'bob' }, { authorization: '' }, { 'x-user-id': 'ann' }];
    const answers = await Promise.all(others.map((headers) => download(url, headers)));
    expect(answers.map(({ statusCode }) => statusCode)).toEqual([404, 404, 401, 200]);

    const reads = async (caller: typeof client, body: object) => {
      calling({ id: idOf(red) });
      return (await caller.query({ content: 'Copy it.', user_id: 'ann', ...body })).data.tool_calls[0].status;
    };
    expect(await reads(gallery.gateway.with(as('globex')), { session_id })).toBe('error');
    expect(await reads(client, {})).toBe('error');
    const intruding = { session_id, user_id: 'bob', attachments: [{ url: gallery.serve('/b.png', red) }] };
    expect([(await client.query(intruding)).status, gallery.hits]).toEqual([404, []]);

    await client.delete(`/sessions/${session_id}`);
    expect([(await download(url)).statusCode, await reads(client, { session_id })]).toEqual([404, 'error']);
  });

  it("takes media as the answer to the agent's question", async () => {
    gallery.upstream.handler = () => ({ calls: [{ name: 'ask_user', arguments: { question: 'A photo, please?' } }] });
    await client.query({ session_id, agent: 'omni', content: 'It is broken.' });
    gallery.upstream.handler = () => 'I see.';
    const { data } = await client.query({ session_id, agent: 'omni', attachments: [inline(red)] });
    expect(data).toMatchObject({ content: 'I see.', attachments: [] });
    expect(sent().messages.map(({ role }: any) => role)).toEqual(['system', 'user', 'assistant', 'tool', 'user']);
    expect(partsOf(sent(), 'image_url')).toHaveLength(1);
  });

  it('transcribes once, also when another process continues the run', async () => {
    const directory = temporaryDirectory();
    const own = await openGallery({ ...(await store.env()), DATA_DIR: directory.path });
    const body = { session_id, agent: 'shaky', attachments: [inline(recording())] };
    own.upstream.handler = () => ({ status: 500 });
    expect((await own.gateway.query(body)).status).toBe(503);
    await own.gateway.close();
    const next = await own.start();
    own.upstream.handler = ({ model }) => (model === 'plain' ? 'Cancelled.' : { status: 500 });
    const answer = await next.query(body);
    await next.close().then(own.close).then(directory.remove);
    expect([answer.data.content, own.hits]).toEqual(['Cancelled.', ['/v1/audio/transcriptions']]);
    expect(own.upstream.requests.at(-1).messages[1].content).toContain('Cancel order 77.');
  });
});
