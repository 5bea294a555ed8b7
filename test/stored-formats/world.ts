import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { startBackend } from '../support/backend.js';
import { Client } from '../support/client.js';
import { startUpstream } from '../support/upstream.js';

/** Long past, so that a test that depends on the date fails at once. */
export const recordedAt = Date.UTC(2020, 0, 15, 12);
/** Leases have lapsed by then, and sessions and approvals have not. */
export const downtimeMs = 10 * 60_000;

export const longInteger = '9007199254740993';
export const summary = 'Ann asked about a kettle.';
export const attachment = 'Receipt 收据 for one kettle.';
export const keyed = [
  { content: 'CALL refund {"order":"keyed"}', user_id: 'ann' },
  { headers: { 'idempotency-key': 'refund-1' } },
] as const;

/** The first release has no knowledge, memories, evaluations or insights. */
export const hasKnowledge = (version: string) => version !== '0.1.0';

/** Recordings were made under this, so add to it only for later versions. */
export function configOf(version: string) {
  const model = { base_url: 'http://model.invalid/v1', model: 'scripted' };
  const tool = (method: string, path: string, type = 'string') => ({
    description: path,
    parameters: { type: 'object', properties: { order: { type } } },
    http: { method, url: `http://backend.invalid/${path}` },
  });
  const later = hasKnowledge(version);
  return {
    models: { main: { ...model, context_window: 4000 }, embedder: model },
    tools: {
      look_up: tool('GET', 'orders', 'integer'),
      refund: tool('POST', 'refunds'),
      pay_out: { ...tool('POST', 'payouts'), approval: true },
    },
    agents: {
      shop: { model: 'main', instructions: 'Help.', tools: ['look_up', 'refund', 'pay_out', 'write_state'] },
      drafter: { model: 'main', instructions: 'Draft.', internal: true },
      flow: { pipeline: ['drafter', 'shop'] },
      ...(later && { friend: { model: 'main', instructions: 'Remember.', long_term_memory: true } }),
    },
    ...(later && { knowledge: { policies: { embedding: 'embedder' } } }),
    background: { concurrency: 1 },
    webhooks: [
      { url: 'http://hooks.invalid/events', secret: 'not-a-secret-but-long-enough', events: ['run.finished'] },
    ],
  };
}

/** Makes the call that a message spells out, and then repeats its result. */
function obey({ messages }: any) {
  const [{ content: instructions }, { role, content }] = [messages[0], messages.at(-1)];
  if (instructions.startsWith('Summarise')) return summary;
  if (instructions.startsWith('Draft')) return 'A draft.';
  if (role === 'tool') return `Result: ${content}`;
  const [, name, args] = /CALL (\w+) (\{.*?\})/.exec(content) ?? [];
  return name ? { calls: [{ name, arguments: args }] } : 'Noted.';
}

function embed({ input }: any) {
  const vector = (text: string) => (/refund|money/i.test(text) ? [1, 0, 0, 0] : [0, 1, 0, 0]);
  return { data: [input].flat().map((text, index) => ({ index, embedding: vector(text) })) };
}

/** The servers around a gateway, and a folder for its data. */
export async function startWorld(version: string) {
  const directory = mkdtempSync(join(tmpdir(), 'stored-formats-'));
  writeFileSync(join(directory, 'gateway.yaml'), JSON.stringify(configOf(version)));
  const [upstream, backend, hooks] = await Promise.all([startUpstream(obey), startBackend(), startBackend()]);
  const embedded: string[] = [];
  upstream.embeddings = (body) => (embedded.push(...[body.input].flat()), { status: 200, body: embed(body) });
  const ports = Object.fromEntries(
    Object.entries({ model: upstream, backend, hooks }).map(([name, { url }]) => [
      `${name}.invalid`,
      +new URL(url).port,
    ]),
  );
  let kill = async () => {};

  async function startGateway(main: string, now: number, env: object) {
    const child = spawn(process.execPath, [main], {
      cwd: directory,
      env: {
        ...env,
        PORT: '0',
        NODE_OPTIONS: `--import ${new URL('preload.mjs', import.meta.url)}`,
        STORED_FORMATS_WORLD: JSON.stringify({ shiftMs: now - Date.now(), ports }),
      },
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const closed = once(child, 'close');
    kill = async () => void (child.kill('SIGKILL'), await closed);
    const logs: any[] = [];
    const url = await new Promise<string>((resolve, reject) => {
      createInterface(child.stdout).on('line', (line) => {
        logs.push(JSON.parse(line));
        if (logs.at(-1).msg === 'listening') resolve(logs.at(-1).url);
      });
      void closed.then(() => reject(new Error('The gateway did not start.')));
    });
    return Object.assign(new Client(url), { logs, kill });
  }

  async function close() {
    await kill();
    await Promise.all([upstream, backend, hooks].map((server) => server.close()));
    rmSync(directory, { recursive: true, force: true });
  }

  return { data: join(directory, 'data'), upstream, backend, hooks, embedded, startGateway, close };
}

export type World = Awaited<ReturnType<typeof startWorld>>;
