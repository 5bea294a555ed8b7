import { jest } from '@jest/globals';
import { as, closeAll, jwt, startShop, token } from '../access/harness.js';
import { inline, recording } from '../media/gallery.js';
import { startGateway } from '../support/gateway.js';
import { afterTest, startService } from '../tool-sources/harness.js';
import { hasten } from './support.js';

afterEach(closeAll);

const silence = () => startService(() => undefined);

it("lets a JWT's clock differ by less than 30 s", async () => {
  const shop = await startShop({ config: { auth: { jwt } } });
  jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'setTimeout', 'clearTimeout', 'queueMicrotask'] });
  const statusAt = async (age: number) =>
    (await as(shop, token({ exp: Math.floor(Date.now() / 1000) - age })).get('/agents')).status;
  const statuses = [await statusAt(29), await statusAt(30)];
  jest.useRealTimers();
  expect(statuses).toEqual([200, 401]);
});

it('waits 3 s for a JWKS', async () => {
  const shop = await startShop({
    config: { auth: { jwt: { ...jwt, secret: undefined, jwks_url: (await silence()).url } } },
  });
  hasten(3000);
  const { body } = await as(shop, token({}, { alg: 'RS256', kid: 'one' })).get('/agents');
  expect(body.error).toBe('auth_unavailable');
  expect(AbortSignal.timeout).toHaveBeenCalledWith(3000);
});

/** Its model, like its other services, never answers. */
async function gatewayWith(config: object, env = {}) {
  const models = { main: { base_url: (await silence()).url, model: 'm' } };
  const gateway = await startGateway({
    config: { models, agents: { main: { instructions: 'Help.' } }, ...config },
    env,
  });
  afterTest(gateway.close);
  return gateway;
}

it('waits 5 minutes for the transcript of an attachment', async () => {
  const ears = { builtin: 'speech_to_text', service: { base_url: (await silence()).url, model: 'm' } };
  const gateway = await gatewayWith({ tools: { ears }, media: { transcribe: 'ears' } });
  hasten(300_000);
  const { body } = await gateway.query({ attachments: [inline(recording())] });
  expect(body).toMatchObject({ error: 'upstream_unavailable', message: expect.stringContaining('transcribed') });
});

it.each([
  ['GET', 120_000, undefined],
  ['POST', 660_000, { documents: [{ text: 'A text.' }] }],
])('gives a %s of documents at a knowledge service %d ms', async (method, limitMs, body) => {
  const gateway = await gatewayWith({ knowledge: { policies: {} } }, { KNOWLEDGE_URL: (await silence()).url });
  hasten(limitMs);
  expect((await gateway.call(method, '/knowledge/policies/documents', body)).body.error).toBe('knowledge_unavailable');
});
