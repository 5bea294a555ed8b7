import { EventEmitter } from 'node:events';
import { modelSchema } from '../../src/config/model-schema.js';
import { ThinClient } from '../../src/models/openai/thin-fetch.js';
import { hangs, setUp, until } from './harness.js';

// The client overrides two of the SDK's methods and hands it a response of three fields. These tests fail when a new
// version of the SDK goes round those methods or reads more.
describe('the SDK on the thin fetch', () => {
  const json = '{"messages":[{"role":"user","content":"Hi"}]}';
  const clientOf = (base_url: string) => new ThinClient(modelSchema.parse({ base_url, model: 'm' }));

  it('sends the body once, to the endpoint with its query, and leaves the response unread', async () => {
    const { upstream } = await setUp((_body, { url }) => ({ status: 500, body: `not JSON, from ${url}` }));
    const client = clientOf(`${upstream.url}/chat/completions?api-version=1`);
    const { statusCode, body } = await client.send(json, new EventEmitter());
    expect([statusCode, await body.text()]).toEqual([500, 'not JSON, from /v1/chat/completions?api-version=1']);
    expect(upstream.requests).toEqual([JSON.parse(json)]);
    await client.close();
  });

  it('stops on request', async () => {
    const { upstream } = await setUp(hangs);
    const client = clientOf(upstream.url);
    const stop = new EventEmitter();
    const sending = client.send(json, stop);
    await until(() => upstream.requests.length);
    stop.emit('abort');
    await expect(sending).rejects.toThrow();
    await client.close();
  });

  it("switches off undici's five-minute limits", async () => {
    const client = clientOf('http://localhost/v1');
    const { pool } = client as any;
    const options = Object.getOwnPropertySymbols(pool).find(({ description }) => description === 'options')!;
    expect(pool[options]).toMatchObject({ headersTimeout: 0, bodyTimeout: 0 });
    await client.close();
  });
});
