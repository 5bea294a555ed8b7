import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client, until } from '../support/client.js';
import { type Gateway, spawnGateway } from '../support/gateway.js';
import { codeBlocks, describeWith, freePort, inRepository, latestTurn, maven, quickJvm } from '../support/java.js';
import { type Handler, startUpstream, type Upstream } from '../support/upstream.js';

const example = 'examples/spring-boot';
const read = (path: string) => readFileSync(inRepository(join(example, path)), 'utf8');
const orderId = 9007199254740993n;
const secrets = {
  SHOP_TOOL_TOKEN: 'the-token-of-the-order-service',
  SHOP_GATEWAY_KEY: 'the-key-with-which-the-shop-calls',
  SHOP_WEBHOOK_SECRET: 'the-secret-that-signs-webhooks',
};

/** Refunds the amount that the customer names, or else looks the order up, and then repeats what the tool said. */
const model: Handler = (body) => {
  const { words, results } = latestTurn(body);
  const amount = /^Refund ([\d.]+)/.exec(words)?.[1];
  const refund = { name: 'refundOrder', arguments: `{"orderId":${orderId},"amount":${amount}}` };
  return results[0] ?? { calls: [amount ? refund : { name: 'getOrder', arguments: `{"orderId":${orderId}}` }] };
};

describeWith(['javac', 'mvn'], 'the Spring Boot example', () => {
  let upstream: Upstream;
  let gateway: Gateway;
  let service: ChildProcess;
  let shop: Client;
  let passed: string[];
  let output = '';

  beforeAll(async () => {
    await maven('clients/java', ['install', '-Dmaven.test.skip']);
    ({ passed } = await maven(example, ['package']));

    const port = await freePort();
    const env = { ...process.env, ...secrets, GATEWAY_URL: `http://127.0.0.1:${port}` };
    const args = [quickJvm, '-jar', 'target/shop.jar', '--server.port=0'];
    service = spawn('java', args, { cwd: inRepository(example), env, stdio: ['ignore', 'pipe', 'inherit'] });
    service.stdout!.on('data', (text) => (output += text));
    const shopPort = await until(() => {
      if (service.exitCode !== null) throw new Error(output);
      return /Tomcat started on port (\d+) /.exec(output)?.[1];
    }, 120_000);
    shop = new Client(`http://127.0.0.1:${shopPort}`);
    // springdoc makes the document on first use, which can take longer than the gateway waits at its start.
    await shop.get('/v3/api-docs');

    upstream = await startUpstream(model);
    const openai = { OPENAI_BASE_URL: upstream.url, OPENAI_MODEL: 'scripted', OPENAI_API_KEY: 'none' };
    gateway = await spawnGateway({
      config: read('gateway.yaml'),
      env: { ...secrets, ...openai, SHOP_URL: shop.url, PORT: String(port) },
    });
  });

  afterAll(async () => {
    if (service?.kill('SIGKILL')) await once(service, 'exit');
    await gateway?.close();
    await upstream?.close();
  });

  const say = (customer: string, text: string, messageId?: string) =>
    shop.post('/support/messages', { text, messageId }, { headers: { 'x-customer': customer } });

  async function refunded() {
    const headers = { authorization: `Bearer ${secrets.SHOP_TOOL_TOKEN}` };
    return (await shop.get(`/orders/${orderId}?customerId=alice`, { headers })).body.refunded;
  }

  it('passes its own tests', () => {
    expect(passed).toEqual(['OrdersTest']);
  });

  it('looks up a 64-bit id for its owner alone, with tools that hide the customer and the key', async () => {
    expect((await say('alice', 'Where is it?')).body.text).toContain(`"orderId":${orderId},"customerId":"alice"`);
    expect((await say('bob', 'Where is it?')).body.text).toContain('This customer has no such order.');

    const tools = upstream.requests[0].tools.map(({ function: tool }: any) => [
      tool.name,
      Object.keys(tool.parameters.properties),
    ]);
    expect(Object.fromEntries(tools)).toEqual({ getOrder: ['orderId'], refundOrder: ['orderId', 'amount'] });
  });

  it('refunds once for a double click', async () => {
    const before = await refunded();

    const answers = await Promise.all([1, 2].map(() => say('alice', 'Refund 20 dollars.', 'message-1')));

    expect(answers.map(({ body }) => body.status)).toEqual(['completed', 'completed']);
    expect(await refunded()).toBe(before + 20);
  });

  it('holds a large refund for a manager, who hears of it by webhook', async () => {
    const before = await refunded();

    expect((await say('alice', 'Refund 600 dollars.')).body.status).toBe('waiting');
    const [approval] = (await shop.get('/support/approvals')).body;
    expect(approval.arguments).toEqual({ orderId, amount: 600, customerId: 'alice' });
    await until(() => output.includes(`Approval ${approval.id} waits`));
    expect(await refunded()).toBe(before);

    const manager = shop.with({ 'x-manager': 'maria' });
    const decide = (approve: boolean) => manager.post(`/support/approvals/${approval.id}`, { approve });
    expect((await decide(true)).body.status).toBe('completed');
    expect((await decide(true)).body.status).toBe('completed');
    expect((await decide(false)).body).toMatchObject({ status: 409, detail: 'approval_decided' });
    expect(await refunded()).toBe(before + 600);
  });

  it('refuses an unsigned webhook, and calls without credentials', async () => {
    expect((await shop.post('/gateway/webhooks', { type: 'approval.requested' })).status).toBe(401);
    expect((await shop.get(`/orders/${orderId}?customerId=alice`)).status).toBe(401);
    expect((await gateway.query({ content: 'Hi' })).status).toBe(401);
  });

  it('is quoted faithfully by its README', () => {
    const code = 'src/main/java/com/example/shop';
    const classes = readdirSync(inRepository(join(example, code))).map((name) => join(code, name));
    const squash = (text: string) => text.replace(/\s+/g, ' ').trim();
    const sources = squash(
      ['gateway.yaml', 'pom.xml', 'src/main/resources/application.yaml', ...classes].map(read).join('\n'),
    );
    const quotes = ['java', 'yaml', 'xml'].flatMap((language) => codeBlocks(`${example}/README.md`, language));

    expect(quotes.length).toBeGreaterThan(0);
    expect(quotes.filter((quote) => !sources.includes(squash(quote)))).toEqual([]);
  });
});
