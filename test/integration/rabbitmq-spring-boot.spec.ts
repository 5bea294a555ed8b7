import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Client, until } from '../support/client.js';
import { spawnGateway } from '../support/gateway.js';
import { describeWith, inRepository, latestTurn, maven, quickJvm } from '../support/java.js';
import { startRabbitMq } from '../support/rabbitmq.js';
import { startUpstream } from '../support/upstream.js';

const example = 'examples/spring-boot';
const orderId = 9007199254740993n;
const secrets = {
  SHOP_TOOL_TOKEN: 'the-token-of-the-order-service',
  SHOP_GATEWAY_KEY: 'the-key-with-which-the-shop-calls',
  SHOP_WEBHOOK_SECRET: 'the-secret-that-signs-webhooks',
};

describeWith(['javac', 'mvn', 'rabbitmq-server'], "the Spring Boot example's batch", () => {
  const closers: (() => Promise<unknown>)[] = [];
  afterAll(async () => {
    for (const close of closers.reverse()) await close();
  });

  it('is answered through RabbitMQ, and refunds once when it is sent twice', async () => {
    await maven('clients/java', ['install', '-Dmaven.test.skip']);
    await maven(example, ['package', '-Dmaven.test.skip']);
    const broker = await startRabbitMq();
    closers.push(broker.close);
    const upstream = await startUpstream((body) => {
      const { words, results } = latestTurn(body);
      const call = { name: 'refundOrder', arguments: `{"orderId":${orderId},"amount":${parseInt(words)}}` };
      return results[0] ? '已退款' : { calls: [call] };
    });
    closers.push(upstream.close);

    const env = { ...secrets, RABBITMQ_URL: broker.url };
    const args = [quickJvm, '-jar', 'target/shop.jar', '--server.port=0', '--spring.profiles.active=rabbitmq'];
    const service = spawn('java', args, { cwd: inRepository(example), env: { PATH: process.env.PATH, ...env } });
    closers.push(async () => service.kill('SIGKILL') && once(service, 'exit'));
    let output = '';
    for (const pipe of [service.stdout, service.stderr]) pipe.on('data', (text) => (output += text));
    const port = await until(() => {
      if (service.exitCode !== null) throw new Error(output);
      return output.includes('Started ShopApplication') && /Tomcat started on port (\d+) /.exec(output)?.[1];
    }, 120_000);
    const shop = new Client(`http://127.0.0.1:${port}`);
    await shop.get('/v3/api-docs');

    const tickets = Array.from({ length: 20 }, (_, index) => ({
      id: `t-${index}`,
      customer: 'alice',
      text: '1 dollar',
    }));
    const odd = [
      { id: 'large', customer: 'alice', text: '600 dollars' },
      { id: 'malformed', customer: 'x'.repeat(300), text: '1 dollar' },
    ];
    for (const batch of [tickets, [...tickets, ...odd]])
      expect((await shop.post('/support/batch', batch)).status).toBe(202);

    const gateway = await spawnGateway({
      config: `${readFileSync(inRepository(`${example}/gateway.yaml`), 'utf8')}\nrabbitmq: { url: '\${RABBITMQ_URL}' }\n`,
      env: { ...env, OPENAI_BASE_URL: upstream.url, OPENAI_MODEL: 'scripted', SHOP_URL: shop.url },
    });
    closers.push(gateway.close);
    const outcomes = await until(async () => {
      const { body } = await shop.get('/support/batch');
      return Object.keys(body).length === 22 && body;
    }, 60_000);

    expect(outcomes).toEqual({
      ...Object.fromEntries(tickets.map(({ id }) => [id, { status: 'completed', text: '已退款' }])),
      large: { status: 'waiting', text: null },
      malformed: { status: 'invalid_request', text: null },
    });
    const headers = { authorization: `Bearer ${secrets.SHOP_TOOL_TOKEN}` };
    expect((await shop.get(`/orders/${orderId}?customerId=alice`, { headers })).body.refunded).toBe(20);
  });
});
