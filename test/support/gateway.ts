import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { loadSettings } from '../../src/config/settings.js';
import { createLogger } from '../../src/observability/index.js';
import type { AgentGatewayOptions } from '../../src/options.js';
import { startServer } from '../../src/server.js';
import { Client } from './client.js';

/** GATEWAY_MAIN points the tests at another build. */
export const builtMain = process.env.GATEWAY_MAIN ?? fileURLToPath(new URL('../../dist/main.js', import.meta.url));

export interface GatewayOptions {
  /** What gateway.yaml would hold. */
  config?: any;
  /** The whole environment. Without REDIS_URL or DATA_DIR, the store is embedded and goes with the gateway. */
  env?: Record<string, string | undefined>;
}

export type Gateway = Client & { logs: any[]; close(): Promise<void> };

export function temporaryDirectory() {
  const path = mkdtempSync(join(tmpdir(), 'agent-gateway-'));
  return { path, remove: () => rmSync(path, { recursive: true, force: true }) };
}

/** The whole service in this process, on a free loopback port. */
export async function startGateway({
  config,
  env,
  ...options
}: GatewayOptions & AgentGatewayOptions): Promise<Gateway & { reload(): Promise<void> }> {
  const directory = temporaryDirectory();
  const logs: any[] = [];
  const logger = createLogger('info', { write: (line) => logs.push(JSON.parse(line)) });
  const defaults = { PORT: '0', DATA_DIR: directory.path, SHUTDOWN_TIMEOUT: '200ms' };
  const settings = loadSettings({ config, env: { ...defaults, ...env }, requireModel: false });
  const server = await startServer(settings, { logger, ...options });
  const reload = () => server.gateway.reload({ read: () => settings });
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= server.close().finally(directory.remove));
  return Object.assign(new Client(server.url), { logs, close, reload });
}

export type GatewayProcess = Gateway & {
  pid: number;
  /** Resolves to the exit code. */
  exited: Promise<number | null>;
  signal(name: NodeJS.Signals): void;
  /** What it has written to stderr. */
  stderr(): string;
};

/** The built command as a process of its own, in an empty directory. Rejects with its output if it does not start. */
export async function spawnGateway({
  config,
  env,
  args = [],
}: GatewayOptions & { args?: string[] }): Promise<GatewayProcess> {
  const directory = temporaryDirectory();
  if (config)
    writeFileSync(join(directory.path, 'gateway.yaml'), typeof config === 'string' ? config : JSON.stringify(config));
  const child = spawn(process.execPath, [builtMain, ...args], {
    cwd: directory.path,
    env: { PATH: process.env.PATH, PORT: '0', ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const logs: any[] = [];
  let errors = '';
  child.stderr.on('data', (text) => (errors += text));
  const exited = once(child, 'close').then(([code]) => code as number | null);
  void exited.then(directory.remove);
  const url = await new Promise<string>((resolve, reject) => {
    createInterface(child.stdout).on('line', (line) => {
      logs.push(JSON.parse(line));
      if (logs.at(-1).msg === 'listening') resolve(logs.at(-1).url);
    });
    void exited.then((code) => reject(new Error(`The gateway exited with ${code}: ${errors}`)));
  });
  const signal = (name: NodeJS.Signals) => void child.kill(name);
  const close = async () => {
    signal('SIGKILL');
    await exited;
  };
  return Object.assign(new Client(url), { logs, pid: child.pid!, exited, signal, close, stderr: () => errors });
}
