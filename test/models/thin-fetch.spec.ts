import { modelSchema } from '../../src/config/model-schema.js';
import { BodyReader } from '../../src/models/openai/read-body.js';
import { ThinClient } from '../../src/models/openai/thin-fetch.js';
import { setUp, until } from './harness.js';

// The client overrides two of the SDK's methods and hands it a response of two fields. These tests fail when a new
// version of the SDK goes round those methods or reads more.
describe('the SDK on the thin fetch', () => {
  const json = '{"messages":[{"role":"user","content":"Hi"}]}';
  const clientOf = (base_url: string) => new ThinClient(modelSchema.parse({ base_url, model: 'm' }));

  const send = (client: ThinClient) => {
    let reader!: BodyReader;
    const outcome = new Promise((resolve) => {
      const settle = (error?: Error) => resolve(error);
      reader = new BodyReader(
        false,
        { size: 0, add: () => undefined },
        { output: settle, done: settle, failed: settle },
      );
      void client.send(json, reader);
    });
    return { reader, outcome };
  };

  it('sends the body once, to the endpoint with its query, and leaves a refusal to its reader', async () => {
    const { upstream } = await setUp((_body, { url }) => ({ status: 500, body: `not JSON, from ${url}` }));
    const client = clientOf(`${upstream.url}/chat/completions?api-version=1`);
    const body = 'not JSON, from /v1/chat/completions?api-version=1';
    expect(await send(client).outcome).toMatchObject({ status: 500, body });
    expect(upstream.requests).toEqual([JSON.parse(json)]);
    await client.close();
  });

  it('hangs up when it is stopped, and sends nothing when that is before it has a socket', async () => {
    let closed = false;
    const { upstream } = await setUp((_body, _request, response) => void response.on('close', () => (closed = true)));
    const client = clientOf(upstream.url);
    send(client).reader.stop(new Error('Early'));
    const { reader } = send(client);
    await until(() => upstream.requests.length);
    reader.stop(new Error('Late'));
    await until(() => closed);
    expect(upstream.requests).toHaveLength(1);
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
