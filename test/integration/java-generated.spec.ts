import { type Gateway, spawnGateway } from '../support/gateway.js';
import { describeWith, latestTurn, maven } from '../support/java.js';
import { startUpstream, type Upstream } from '../support/upstream.js';

describeWith(['javac', 'mvn'], 'a client made by openapi-generator', () => {
  const env = { GATEWAY_API_KEY: 'a-key-for-the-generated-client' };
  let upstream: Upstream;
  let gateway: Gateway;

  beforeAll(async () => {
    const calls = [{ name: 'refund', arguments: '{"order_id":9007199254740993}' }];
    upstream = await startUpstream((body) => (latestTurn(body).results.length > 0 ? '已退款' : { calls }));
    const refund = {
      description: 'Refund an order.',
      parameters: { type: 'object', properties: { order_id: { type: 'integer' } } },
      // What the tool answers is of no interest here.
      http: { url: `${upstream.url}/refund` },
      approval: true,
    };
    const config = {
      models: { main: { base_url: upstream.url, model: 'scripted' } },
      tools: { refund },
      agents: { orders: { instructions: 'Help.', tools: ['refund'] } },
    };
    gateway = await spawnGateway({ config, env });
  });

  afterAll(async () => {
    await gateway?.close();
    await upstream?.close();
  });

  it('compiles, and takes a run through an approval', async () => {
    const { passed } = await maven('clients/java/generated', ['test'], { ...env, GATEWAY_URL: gateway.url });

    expect(passed).toEqual(['GeneratedClientTest']);
    expect(upstream.requests).toHaveLength(2);
  });
});
