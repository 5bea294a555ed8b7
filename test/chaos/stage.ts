import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startBackend, toolTimeoutMs, webhookSecret } from './backend.js';
import { instructions, startModel } from './model.js';
import { answeringStage, approvalLimit } from './plan.js';
import { Random } from './random.js';
import { Replica } from './replica.js';
import { buildWithout } from './safeguards.js';
import { Tally } from './tally.js';

const builtMain = resolve(process.env.GATEWAY_MAIN ?? fileURLToPath(new URL('../../dist/main.js', import.meta.url)));

export interface StageOptions {
  redisUrl: string;
  replicas: number;
  leaseMs: number;
  seed?: number;
  /** A safeguard to take out of the build. */
  without?: string;
  log?: string;
}

export type Stage = Awaited<ReturnType<typeof startStage>>;

function configOf(modelUrl: string, backendUrl: string, leaseMs: number) {
  const headers = { 'X-Replica': '${REPLICA}' };
  const tool = (method: string, path: string, effect: string) => ({
    description: `Calls ${path}.`,
    parameters: { type: 'object', properties: { id: { type: 'string' }, amount: { type: 'number' } } },
    http: { method, url: backendUrl + path, headers },
    timeout: `${toolTimeoutMs}ms`,
    effect,
  });
  const tools = {
    look_up: tool('GET', '/orders', 'read'),
    save_note: tool('PUT', '/notes', 'idempotent'),
    refund: { ...tool('POST', '/refunds', 'write'), approval: `args.amount > ${approvalLimit}` },
  };
  const worker = (text: string) => ({ instructions: text, tools: Object.keys(tools) });
  return {
    models: { main: { base_url: modelUrl, model: 'scripted', headers, retries: 1, breaker: { reset: '500ms' } } },
    tools,
    agents: {
      orders: worker(instructions.whole),
      even: worker(instructions.even),
      odd: worker(instructions.odd),
      closer: { instructions: instructions.none },
      branches: {
        graph: {
          even: { agent: 'even' },
          odd: { agent: 'odd' },
          [answeringStage]: { agent: 'closer', needs: ['even', 'odd'], input: 'input' },
        },
      },
      manager: { instructions: instructions.delegate, tools: ['orders'] },
    },
    sessions: { lease: `${leaseMs}ms` },
    webhooks: [{ url: `${backendUrl}/hooks`, secret: webhookSecret }],
  };
}

/** Gateway processes on one Redis, with their model and backend. Nothing fails until it is told to. */
export async function startStage({ redisUrl, replicas: count, leaseMs, seed = 1, without, log }: StageOptions) {
  const tally = new Tally();
  const directory = mkdtempSync(join(tmpdir(), 'gateway-chaos-'));
  const model = await startModel(new Random(seed, 'model'), tally);
  const backend = await startBackend(new Random(seed, 'backend'), tally);
  const replicas: Replica[] = [];
  const close = async () => {
    await Promise.all(replicas.map((replica) => replica.kill()));
    await Promise.all([model.close(), backend.close()]);
    rmSync(directory, { recursive: true, force: true });
  };
  try {
    writeFileSync(join(directory, 'gateway.yaml'), JSON.stringify(configOf(model.url, backend.url, leaseMs)));
    const launch = {
      main: without ? buildWithout(without, builtMain, directory) : builtMain,
      directory,
      redisUrl,
      log,
    };
    while (replicas.length < count) replicas.push(new Replica(`replica-${replicas.length + 1}`, launch, tally));
    await Promise.all(replicas.map((replica) => replica.start()));
  } catch (error) {
    await close();
    throw error;
  }
  return { seed, leaseMs, tally, model, backend, replicas, close };
}

/** Keeps the model or the backend from answering until the returned function is called. */
export function hold(server: { gate: Promise<void> }) {
  let release!: () => void;
  server.gate = new Promise((resolve) => (release = resolve));
  return release;
}
