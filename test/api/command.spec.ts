import { streamedText, until } from '../support/client.js';
import { type GatewayOptions, type GatewayProcess, spawnGateway } from '../support/gateway.js';
import { chunk, openStream } from '../support/upstream.js';
import { expectError, hang, lookUp, Shop } from './shop.js';

const shop = new Shop();
const processes: GatewayProcess[] = [];
beforeAll(() => shop.open());
beforeEach(() => shop.reset());
afterAll(() => Promise.all([shop.close(), ...processes.map((gateway) => gateway.close())]));

async function spawn(options: GatewayOptions) {
  const gateway = await spawnGateway(options);
  processes.push(gateway);
  return gateway;
}

const model = () => ({ OPENAI_BASE_URL: shop.upstream.url, OPENAI_MODEL: 'fake' });
const takenPort = () => new URL(shop.upstream.url).port;

describe('start-up stops with the cause and the fix, and no stack trace', () => {
  const misspelt = 'agents:\n  orders:\n    instructions: Help.\n    maxSteps: 3\n';
  const dangling = 'agents:\n  orders:\n    instructions: Help.\n    tools: [get_order]\n';

  it.each<[string, () => GatewayOptions, RegExp]>([
    ['without a model', () => ({}), /OPENAI_MODEL/],
    ['at an unknown key', () => ({ config: misspelt, env: model() }), /gateway\.yaml:4.*max_steps/],
    ['at a dangling name', () => ({ config: dangling, env: model() }), /gateway\.yaml:4.*get_order/],
    ['when the port is taken', () => ({ env: { ...model(), PORT: takenPort() } }), /EADDRINUSE.*PORT/],
    // On a port that is taken, so that nothing could listen even if the check were gone.
    [
      'beyond loopback without a key',
      () => ({ env: { ...model(), HOST: '0.0.0.0', PORT: takenPort() } }),
      /GATEWAY_API_KEY/,
    ],
  ])('%s', async (_when, options, cause) => {
    const output = await spawn(options()).then(() => 'It started.', String);
    expect(output).toContain('exited with 1');
    expect(output).toMatch(cause);
    expect(output).not.toMatch(/^\s+at /m);
  });
});

it('serves one assistant from the OPENAI_* variables, and on SIGTERM lets a stream finish', async () => {
  const gateway = await spawn({ env: { ...model(), OPENAI_API_KEY: 'sk-private' } });
  expect(gateway.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect((await gateway.get('/openapi.json')).body.paths).toHaveProperty(['/agent/query']);
  const upstream = hang((response) => openStream(response, chunk({ content: 'Private' })));
  shop.script(upstream);
  const stream = await gateway.stream('/agent/stream', { content: 'Private question' });
  const response = await upstream.reached;
  expect(response.req.headers.authorization).toBe('Bearer sk-private');

  gateway.signal('SIGTERM');
  await until(async () => (await gateway.get('/health/ready')).status === 503);
  expect((await gateway.get('/health/live')).status).toBe(200);
  expectError(await gateway.query({ content: 'Too late.' }), 'shutting_down');
  response.end(chunk({ content: ' answer' }, 'stop'));

  expect(streamedText(await stream.done)).toBe('Private answer');
  expect(stream.events.at(-1)!.data.data).toMatchObject({ agent: 'assistant', status: 'completed' });
  expect(await gateway.exited).toBe(0);
  expect(gateway.logs).toContainEqual(
    expect.objectContaining({ msg: 'run finished', trace_id: stream.headers['x-trace-id'] }),
  );
  expect(JSON.stringify(gateway.logs)).not.toMatch(/private/i);
});

it('closes a stream that outlasts SHUTDOWN_TIMEOUT with its final event, and exits', async () => {
  const gateway = await spawn({ env: { ...model(), SHUTDOWN_TIMEOUT: '100ms' } });
  const upstream = hang();
  shop.script(upstream);
  const stream = await gateway.stream('/agent/stream', { content: 'Hello.' });
  await upstream.reached;
  gateway.signal('SIGTERM');

  expect((await stream.done).at(-1)).toMatchObject({ event: 'run.finished', data: { error: 'shutting_down' } });
  expect(await gateway.exited).toBe(0);
});

it('prints no warning when the model calls many tools at once', async () => {
  const gateway = await spawn({ config: shop.config() });
  shop.script({ calls: Array.from({ length: 20 }, (_, order) => lookUp(`${order}`).calls[0]!) }, 'All shipped.');
  expect((await gateway.query({ content: 'Check them all.' })).data.tool_calls).toHaveLength(20);
  gateway.signal('SIGTERM');
  await gateway.exited;
  expect(gateway.stderr()).toBe('');
});
