import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { type Gateway, spawnGateway } from '../support/gateway.js';
import { codeBlocks, describeWith, execute, inRepository, latestTurn, maven } from '../support/java.js';
import { chunk, event, type Handler, openStream, startUpstream, type Upstream } from '../support/upstream.js';

const apiKey = 'a-key-for-the-java-client-tests';
const refunds: string[] = [];
const failedOnce = new Set<string>();
const gates = new Map<string, { opened: Promise<void>; open: () => void }>();

function gate(tag: string) {
  if (!gates.has(tag)) {
    let open = () => {};
    gates.set(tag, { opened: new Promise((resolve) => (open = resolve)), open });
  }
  return gates.get(tag)!;
}

/** The Java tests say "command [amount to refund first] tag". */
const model: Handler = async (body, _request, response) => {
  const { words, results } = latestTurn(body);
  // A message that got no answer is sent together with the next.
  const [, command, amount, tag = ''] = [...words.matchAll(/^(\w+) (?:(\d+) )?([\w-]{36})/gm)].at(-1) ?? [];
  if (amount && results.length === 0) {
    const calls = [{ name: 'refund', arguments: `{"order_id":9007199254740993,"amount":${amount}}` }];
    return { text: 'One moment.', calls };
  }
  const first = !failedOnce.has(tag);
  failedOnce.add(tag);
  switch (command) {
    case 'slow':
      return gate(tag).opened.then(() => 'Done.');
    case 'flaky':
      return first ? { status: 503 } : 'Done.';
    case 'broken':
      if (!first) return 'Done.';
      openStream(response, chunk({ content: 'Half an' }));
      return gate(tag).opened.then(() => void response.destroy());
    case 'stream':
      openStream(response, chunk({ content: ' a' }));
      await gate(tag).opened;
      for (const content of ['\n\n', '你好 👋', '  data: b ']) response.write(chunk({ content }));
      return void response.end(chunk({}, 'stop') + event('[DONE]'));
    case 'remember':
      return results.length > 0 ? 'Done.' : { calls: [{ name: 'remember', arguments: { fact: 'Likes tea.' } }] };
    case 'long':
      return '好👋'.repeat(50_000);
    case 'judge':
      return '{"category":"DAMAGED","orderId":9007199254740993,"amount":19.99,"due":"2030-01-31","priority":2,"note":null}';
    default:
      return '你好 👋';
  }
};

describeWith(['javac', 'mvn'], 'the Java client', () => {
  let upstream: Upstream;
  let gateway: Gateway;
  let build: Awaited<ReturnType<typeof maven>>;

  /** The refund tool, and what Live.java asks for. */
  const control = createServer(async (request, response) => {
    const [, route, tag = ''] = request.url!.split('/');
    const tagged = (bodies: string[]) => bodies.filter((body) => body.includes(tag));
    if (request.method === 'POST') refunds.push(await text(request));
    else if (route === 'open') gate(tag).open();
    else if (route === 'refunds') response.write(tagged(refunds).join('\n'));
    else response.write(String(tagged(upstream.requests.map((body) => latestTurn(body).words)).length));
    response.end();
  });

  beforeAll(async () => {
    upstream = await startUpstream(model);
    await once(control.listen(0, '127.0.0.1'), 'listening');
    const controlUrl = `http://127.0.0.1:${(control.address() as any).port}`;
    const refund = {
      description: 'Refund an order.',
      parameters: { type: 'object', properties: { order_id: { type: 'integer' }, amount: { type: 'number' } } },
      http: { method: 'POST', url: `${controlUrl}/refunds` },
      bind: { session: 'session_id' },
      approval: 'args.amount > 500',
    };
    const main = { base_url: upstream.url, model: 'scripted', context_window: 1_000_000 };
    const config = {
      models: { once: { ...main, retries: 0 }, twice: { ...main, retries: 1 } },
      tools: { refund },
      knowledge: { policies: {} },
      agents: {
        orders: { model: 'once', instructions: 'Help.', tools: ['refund'] },
        persistent: { model: 'twice', instructions: 'Help.' },
        librarian: { instructions: 'Help.', knowledge: ['policies'], retrieval: 'prefetch', long_term_memory: true },
        both: { pipeline: ['orders', 'persistent'] },
      },
    };
    gateway = await spawnGateway({ config, env: { GATEWAY_API_KEY: apiKey } });
    const env = { GATEWAY_URL: gateway.url, GATEWAY_API_KEY: apiKey, CONTROL_URL: controlUrl };
    build = await maven('clients/java', ['test', '-Dtest=*Test,*IT'], env);
  });

  afterAll(async () => {
    await gateway?.close();
    await upstream?.close();
    control.close();
  });

  it('passes its own tests, and those against the gateway', () => {
    expect(build.passed).toEqual([
      'GatewayIT',
      'KnowledgeIT',
      'RetryTest',
      'SchemasTest',
      'StreamIT',
      'WebhookVerifierTest',
    ]);
    expect(upstream.violations).toEqual([]);
  });

  it('is Java 8 bytecode', () => {
    const classes = inRepository('clients/java/target/classes/io/agentgateway/client');
    const versions = readdirSync(classes).map((name) => readFileSync(join(classes, name)).readUInt16BE(6));
    expect(new Set(versions)).toEqual(new Set([52]));
  });

  it('compiles the examples of its manual for Java 8', async () => {
    const examples = codeBlocks('docs/java.md', 'java');
    const packages = [
      'io.agentgateway.client',
      'com.fasterxml.jackson.annotation',
      'java.math',
      'java.time',
      'java.util',
    ];
    const given = 'Map<String, String> headers, byte[] body';
    const source = [
      ...packages.map((name) => `import ${name}.*;`),
      'class Examples {',
      'AgentGateway gateway;',
      ...examples.map((example, index) => `void example${index}(${given}) {\n${example}}`),
      '}',
    ];
    const directory = inRepository('clients/java/target/manual');
    mkdirSync(directory);
    writeFileSync(join(directory, 'Examples.java'), source.join('\n'));

    await execute(
      'javac',
      ['--release', '8', '-encoding', 'UTF-8', '-cp', build.classPath, 'Examples.java'],
      directory,
    );

    expect(examples.length).toBeGreaterThan(0);
    expect(readdirSync(directory)).toContain('Examples.class');
  });
});
