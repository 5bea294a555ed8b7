import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';

const configuration = `
models:
  main:
    base_url: \${REAL_MODEL_URL}
    api_key: \${REAL_MODEL_KEY:-}
    model: \${REAL_MODEL}
    max_output_tokens: 1000
    params: { temperature: 0, parallel_tool_calls: false }
  terse: { base_url: '\${REAL_MODEL_URL}', api_key: '\${REAL_MODEL_KEY:-}', model: '\${REAL_MODEL}', max_output_tokens: 3 }

tools:
  query_order:
    description: Look up an order
    parameters: { type: object, properties: { order_id: { type: integer } }, required: [order_id] }
    module: ./tool.mjs
    effect: read

agents:
  chat: { model: main, instructions: Answer briefly., timeout: 4m }
  orders: { model: main, instructions: Use the tool to look up orders., tools: [query_order], timeout: 4m }
  terse: { model: terse, instructions: Answer at length., timeout: 4m }
`;

const tool = `
import { appendFile } from 'node:fs/promises';
export default async (args) => {
  await appendFile(new URL('calls.jsonl', import.meta.url), JSON.stringify(args) + '\\n');
  return 'Order ' + args.order_id + ' has shipped.';
};
`;

let folder: string;
let gateway: ChildProcess | undefined;
let url: string;

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

beforeAll(async () => {
  const { REAL_MODEL_URL, REAL_MODEL, REAL_MODEL_KEY } = process.env;
  if (!REAL_MODEL_URL || !REAL_MODEL) throw new Error('Set REAL_MODEL_URL and REAL_MODEL, as docs/models.md shows.');
  folder = await mkdtemp(join(tmpdir(), 'real-model-'));
  await writeFile(join(folder, 'gateway.yaml'), configuration);
  await writeFile(join(folder, 'tool.mjs'), tool);
  const PORT = String(await freePort());
  url = `http://127.0.0.1:${PORT}`;
  gateway = spawn(process.execPath, [resolve('dist/main.js')], {
    cwd: folder,
    env: { PORT, REAL_MODEL_URL, REAL_MODEL, REAL_MODEL_KEY, LOG_LEVEL: 'warn' },
    stdio: 'inherit',
  });
  while (!(await fetch(`${url}/health/ready`).catch(() => undefined))?.ok) {
    if (gateway.exitCode !== null) throw new Error('The gateway did not start.');
    await sleep(100);
  }
});

afterAll(async () => {
  if (gateway?.kill()) await once(gateway, 'exit');
  if (folder) await rm(folder, { recursive: true });
});

const post = (path: string, body: object) =>
  fetch(url + path, { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) });

const query = async (body: object): Promise<any> => (await post('/agent/query', body)).json();

async function stream(body: object) {
  let text = '';
  let envelope: any;
  const parser = createParser({
    onEvent({ event, data }) {
      if (event === 'text.delta') text += JSON.parse(data).text;
      if (event === 'run.finished') envelope = JSON.parse(data);
    },
  });
  parser.feed(await (await post('/agent/stream', body)).text());
  expect(text).toContain(envelope.data.content);
  return envelope;
}

describe.each([
  ['/agent/query', query],
  ['/agent/stream', stream],
])('a real model behind %s', (route, ask) => {
  it('answers, with its usage', async () => {
    const envelope = await ask({ agent: 'chat', content: 'What is the capital of France?' });
    expect(envelope).toMatchObject({ code: 0, data: { content: expect.stringContaining('Paris') } });
    expect(envelope.data.usage.output_tokens).toBeGreaterThan(0);
  });

  it('remembers the session', async () => {
    await ask({ agent: 'chat', session_id: route, content: 'My name is Beatrix. Say hello.' });
    const envelope = await ask({ agent: 'chat', session_id: route, content: 'What is my name?' });
    expect(envelope.data.content).toContain('Beatrix');
  });

  it('calls a tool and reads its result', async () => {
    await rm(join(folder, 'calls.jsonl'), { force: true });
    const envelope = await ask({ agent: 'orders', content: 'Look up order 42.' });
    expect(envelope).toMatchObject({ code: 0, data: { content: expect.stringContaining('shipped') } });
    expect(envelope.data.tool_calls[0]).toMatchObject({ name: 'query_order', status: 'ok' });
    expect(await readFile(join(folder, 'calls.jsonl'), 'utf8')).toContain('{"order_id":42}');
  });
});

it('does not pass off a cut answer as whole', async () => {
  expect(await query({ agent: 'terse', content: 'Tell me about Paris.' })).toMatchObject({ error: 'output_limit' });
});
