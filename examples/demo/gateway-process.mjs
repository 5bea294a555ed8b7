import { execSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const root = join(import.meta.dirname, '../..');
const main = join(root, 'dist/main.js');
const startTimeoutMs = 60_000;

export function buildIfNeeded() {
  const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const isFresh = (folder, built) =>
    readdirSync(join(root, folder), { recursive: true })
      .filter((name) => /(?<!\.spec)\.(tsx?|css)$/.test(name))
      .every((name) => changedAt(join(root, folder, name)) < changedAt(built));
  if (isFresh('src', main) && isFresh('studio/src', join(root, 'dist/studio/index.html'))) return;
  console.log('Building the gateway...');
  execSync('npm run --silent build', { cwd: root, stdio: 'inherit' });
}

/** The preferred port if it is free, or else any that is. */
async function freePort(preferred) {
  const server = createServer();
  const listen = async (port) => once(server.listen(port, '127.0.0.1'), 'listening');
  await listen(preferred).catch(() => listen(0));
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/**
 * Runs the built gateway on the embedded store, in a temporary folder, with `files` joined as its configuration.
 * This process ends when that one does.
 */
export async function startGateway(files, variables) {
  const port = await freePort(Number(process.env.PORT || 8080));
  const folder = mkdtempSync(join(tmpdir(), 'agent-gateway-demo-'));
  const config = join(folder, 'gateway.yaml');
  writeFileSync(config, files.map((name) => readFileSync(join(import.meta.dirname, name), 'utf8')).join('\n'));
  // The settings of a real deployment, in the environment or in .env, must not draw the demo into its Redis.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(REDIS|GATEWAY)_/i.test(name));
  const env = {
    ...Object.fromEntries(inherited),
    LOG_LEVEL: process.env.LOG_LEVEL || 'info',
    HOST: '127.0.0.1',
    PORT: port,
    STORE: 'embedded',
    DATA_DIR: folder,
    GATEWAY_CONFIG: config,
    SHUTDOWN_TIMEOUT: '2s',
    ...variables,
  };
  const child = spawn(process.execPath, [main], { cwd: folder, env, stdio: ['ignore', 'pipe', 'inherit'] });
  // Studio shows the log. The terminal gets it only as warnings until `hush`, unless LOG_LEVEL is set.
  let quiet = false;
  createInterface(child.stdout).on('line', (line) => {
    if (process.env.LOG_LEVEL || !(quiet || line.includes('"level":"info"'))) console.log(line);
  });

  let exitCode = 1;
  const stop = (code) => {
    exitCode = code;
    child.kill();
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop(0));
  child.on('exit', () => process.exit(exitCode));
  process.on('exit', () => {
    child.kill('SIGKILL');
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  });

  const url = `http://127.0.0.1:${port}`;
  const deadline = Date.now() + startTimeoutMs;
  while (!(await fetch(`${url}/health/ready`).catch(() => undefined))?.ok) {
    if (Date.now() > deadline) throw new Error('The gateway did not become ready.');
    await sleep(100);
  }
  return { url, stop, hush: () => (quiet = true) };
}
