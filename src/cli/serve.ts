import { resolve } from 'node:path';
import { settingsReader } from '../config/reloading.js';
import type { Settings } from '../config/settings.js';
import { stampNow, WatchedFiles } from '../config/watched-files.js';
import type { Logger } from '../core/logger.js';
import type { AgentGateway } from '../gateway.js';
import { createLogger } from '../observability/index.js';
import { startServer } from '../server.js';
import { exitCodes, type Invocation } from './command.js';
import { tuneHeap } from './heap.js';
import { roleOf } from './role.js';

/** Node keeps a module for as long as the process lives, so an edited one can only be pointed out. */
function moduleWatch(files: WatchedFiles, logger: Logger): (settings: Settings) => void {
  const loaded = new Map<string, string>();
  return ({ directory, file }) => {
    const paths = Object.values(file.tools).flatMap(({ module }) => (module ? [resolve(directory, module)] : []));
    for (const path of paths) {
      files.add(path);
      if (!loaded.has(path)) loaded.set(path, stampNow(path));
    }
    const modules = paths.filter((path) => stampNow(path) !== loaded.get(path));
    if (modules.length) logger.warn({ modules }, 'Edited modules take effect only after a restart');
  };
}

/** Never rejects. */
function reloader(gateway: AgentGateway, files: WatchedFiles, read: () => Settings): () => Promise<void> {
  const { assertSettled } = files;
  // The gateway logs a refusal itself.
  const reload = (): Promise<void> =>
    files.record(() => gateway.reload({ read, assertSettled })).catch(() => undefined);
  let latest = Promise.resolve();
  return () => (latest = latest.then(reload));
}

export async function run({ values }: Invocation): Promise<number> {
  // Unheard, SIGHUP ends the process. One that comes during start-up is made up for by the watch on the files.
  process.on('SIGHUP', () => undefined);
  const files = new WatchedFiles(['.env', 'gateway.yaml']);
  const readSettings = settingsReader(roleOf(values));
  const { settings, server } = await files.record(async () => {
    const settings = readSettings();
    const logger = createLogger(settings.logLevel);
    // Node prints a library's warning as lines of plain text, which a reader of JSON logs cannot parse.
    process.removeAllListeners('warning');
    process.on('warning', ({ name, message }) => logger.warn({ warning: `${name}: ${message}` }, 'process warning'));
    return { settings, server: await startServer(settings, { logger }) };
  });
  const { logger } = server.gateway;
  const stopped = new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));

  const checkModules = moduleWatch(files, logger);
  checkModules(settings);
  const reload = reloader(server.gateway, files, () => {
    const next = readSettings();
    checkModules(next);
    return next;
  });
  const stopWatching = files.watch(reload);
  process.on('SIGHUP', () => void reload());
  await tuneHeap(() => server.gateway.runs.running);
  logger.info({ url: server.url, docs: `${server.url}/docs`, store: settings.store.kind }, 'listening');

  // A stray promise in a tool's code must not take every other run down with it.
  process.on('unhandledRejection', (error) => server.gateway.logger.error({ err: error }, 'unhandled rejection'));
  logger.info({ signal: await stopped }, 'shutting down');
  stopWatching();
  await server.close();
  return exitCodes.ok;
}
