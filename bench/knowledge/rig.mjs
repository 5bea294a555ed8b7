import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import '../../test/chaos/typescript.mjs';
import { freePort } from '../processes.mjs';

const apiKey = 'knowledge-benchmark-key-0123456789';
const main = join(import.meta.dirname, '../../dist/main.js');

/** Resolves once the process answers HTTP on the port. */
export async function startServer([command, ...args], port, options) {
  const child = spawn(command, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
  process.on('exit', () => child.kill('SIGKILL'));
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (text) => (output = (output + text).slice(-2000)));
  const exited = once(child, 'exit');
  while (!(await fetch(`http://127.0.0.1:${port}/health`).catch(() => false))) {
    if (child.exitCode !== null) throw new Error(`${command} did not start:\n${output}`);
    await sleep(100);
  }
  return { pid: child.pid, stop: () => (child.kill('SIGTERM'), exited) };
}

/** Gives `work` an empty index, and a function that runs a gateway on it, with or without an embedding model. */
export async function withIndex(index, work) {
  const folder = mkdtempSync(join(tmpdir(), 'agent-gateway-bench-'));
  const remove = () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  process.on('exit', remove);
  const postgres =
    index === 'postgres'
      ? await (await import('../../test/support/postgres.ts')).startPostgres({ durable: true })
      : undefined;
  try {
    return await work((embeddingPort, use) => withGateway(folder, postgres?.url, embeddingPort, use));
  } finally {
    await postgres?.close();
    remove();
  }
}

async function withGateway(folder, database, embeddingPort, use) {
  const model = { base_url: `http://127.0.0.1:${embeddingPort}/v1`, model: 'embedder', embedding: { batch_size: 64 } };
  const config = embeddingPort
    ? { models: { embedder: model }, knowledge: { bench: { embedding: 'embedder', timeout: '60s' } } }
    : { knowledge: { bench: {} } };
  writeFileSync(join(folder, 'gateway.yaml'), JSON.stringify(config));
  const port = await freePort();
  // Nothing is inherited, so that no setting of the machine takes part.
  const env = {
    NODE_ENV: 'production',
    PORT: port,
    DATA_DIR: folder,
    GATEWAY_API_KEY: apiKey,
    KNOWLEDGE_DATABASE_URL: database,
  };
  const server = await startServer([process.execPath, main, 'serve', '--role', 'knowledge'], port, {
    env,
    cwd: folder,
  });

  async function call(path, body) {
    const headers = { authorization: `Bearer ${apiKey}`, 'content-type': 'application/json' };
    const request = { method: body ? 'POST' : 'GET', headers, body: JSON.stringify(body) };
    const response = await fetch(`http://127.0.0.1:${port}/knowledge${path}`, request);
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
    return (await response.json()).data;
  }

  return use({
    /** Resolves once they are all searchable. */
    async add(documents) {
      let { items } = await call('/bench/documents', { documents });
      while (items.some(({ status }) => status !== 'ready')) {
        const [base] = (await call('')).items;
        if (base.failed > 0) throw new Error(`${base.failed} documents failed.`);
        if (base.pending === 0) items = [];
        await sleep(200);
      }
    },
    async search(query, more) {
      const { items, degraded } = await call('/bench/search', { query, top_k: 10, ...more });
      if (degraded) throw new Error('A search went without its embedding model.');
      return items;
    },
    chunks: async () => (await call('')).items[0].chunks,
    peakMb: () => Math.round(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, 'utf8'))[1] / 1024),
  }).finally(server.stop);
}
