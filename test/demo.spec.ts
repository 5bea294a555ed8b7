import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startUpstream, type Upstream } from './support/upstream.js';

const script = fileURLToPath(new URL('../examples/demo/run.mjs', import.meta.url));
let folder: string;
let child: ChildProcess;
let closed: Promise<unknown[]>;
let upstream: Upstream;

beforeEach(async () => {
  folder = mkdtempSync(join(tmpdir(), 'demo-test-'));
  mkdirSync(join(folder, 'tmp'));
  upstream = await startUpstream(() => 'An answer from the configured model.');
});

afterEach(async () => {
  child.kill();
  await closed;
  await upstream.close();
  rmSync(folder, { recursive: true });
});

/** Resolves to all that the demo has printed, once it stays up or has ended. */
function runDemo(dotEnv: string): Promise<string> {
  writeFileSync(join(folder, '.env'), dotEnv);
  const temporary = join(folder, 'tmp');
  // The upstream's port is one that is certainly taken.
  const env = { PATH: process.env.PATH, TMPDIR: temporary, TEMP: temporary, PORT: new URL(upstream.url).port };
  child = spawn(process.execPath, [script], { cwd: folder, env });
  closed = once(child, 'close');
  let output = '';
  return new Promise((resolve) => {
    for (const stream of [child.stdout!, child.stderr!]) {
      stream.on('data', (text) => (output += text).includes('Ctrl-C') && resolve(output));
    }
    void closed.then(() => resolve(output));
  });
}

async function ask(url: string, route: string, body: object) {
  const headers = { 'content-type': 'application/json' };
  return fetch(`${url}/agent/${route}`, { method: 'POST', headers, body: JSON.stringify(body) });
}

describe('npm run demo', () => {
  it("answers with the stand-in, whatever a deployment's .env says, and serves until it is interrupted", async () => {
    const output = await runDemo(`REDIS_URL=redis://${new URL(upstream.url).host}\nGATEWAY_API_KEY=k\nOPENAI_API_KEY=`);
    expect(output).toContain('SCRIPTED STAND-IN');
    expect(output).toContain('Answer: Order 12345 (kettle and teapot) is delivered');
    expect(output).toContain('Answer: I have refunded $24 of order 12345');

    const url = /Swagger UI: +(\S+)\/docs/.exec(output)![1]!;
    const order = await fetch(/Sample order: +(\S+)/.exec(output)![1]!);
    expect(await order.json()).toMatchObject({ refunded: 24 });
    expect((await fetch(`${url}/docs`)).status).toBe(200);

    const studio = /Studio: +(\S+)/.exec(output)![1]!;
    expect(await (await fetch(studio)).text()).toContain('<title>Studio</title>');
    const list = async (path: string) => ((await (await fetch(url + path)).json()) as any).data.items as any[];
    const runs = await list('/runs');
    expect(runs.map(({ status }) => status)).toEqual(expect.arrayContaining(['completed', 'failed', 'waiting']));
    expect(runs.find(({ session_id }) => session_id === 'complaint-grinder')).toMatchObject({
      content: expect.stringMatching(/front desk.*refunded in full/),
      sources: expect.arrayContaining([expect.objectContaining({ title: 'Damaged items' })]),
      usage: { cost: expect.any(Number) },
    });
    expect(await list('/evaluations')).toHaveLength(1);

    const example = { session_id: 'demo-1', content: 'Where is order 12345?' };
    expect(await (await ask(url, 'query', example)).json()).toMatchObject({
      data: { content: expect.stringContaining('Mill Street') },
    });
    expect(await (await ask(url, 'stream', example)).text()).toMatch(/text\.delta[^]*run\.finished[^]*Mill Street/);
    expect(await (await ask(url, 'query', { content: 'Refund order 67890' })).json()).toMatchObject({
      data: { status: 'waiting', pending: [{ tool: 'refund_order', arguments: { amount: 899 } }] },
    });

    // Windows cannot send one process a Ctrl-C.
    if (process.platform === 'win32') return;
    expect(readdirSync(join(folder, 'tmp'))).toHaveLength(1);
    child.kill('SIGINT');
    expect(await closed).toEqual([0, null]);
    expect(readdirSync(join(folder, 'tmp'))).toEqual([]);
  });

  it('asks the model that .env names, with the first turn in the second prompt', async () => {
    const output = await runDemo(`\uFEFFOPENAI_BASE_URL=${upstream.url}\r\nOPENAI_MODEL=mine\r\n`);
    expect(output).not.toContain('STAND-IN');
    expect(output).toContain('Answer: An answer from the configured model.');
    expect(upstream.requests.map(({ model }) => model)).toEqual(['mine', 'mine']);
    expect(JSON.stringify(upstream.requests[1].messages)).toContain('Where is order 12345?');
  });

  it('fails, and does not fall back to the stand-in, when that model refuses', async () => {
    upstream.handler = () => ({ status: 401 });
    const output = await runDemo(`OPENAI_BASE_URL=${upstream.url}\nOPENAI_MODEL=mine`);
    expect(output).toMatch(/Failed with 50\d upstream_/);
    expect(await closed).toEqual([1, null]);
  });
});
