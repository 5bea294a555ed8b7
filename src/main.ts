#!/usr/bin/env node
import { loadDotEnv, loadSettings } from './config/settings.js';
import { ConfigurationError } from './core/errors.js';
import { createLogger } from './observability/index.js';
import { startServer } from './server.js';

async function serve(): Promise<void> {
  loadDotEnv();
  const settings = loadSettings();
  const logger = createLogger(settings.logLevel);
  const server = await startServer(settings, { logger });
  logger.info({ url: server.url, docs: `${server.url}/docs`, store: settings.store.kind }, 'listening');

  // A stray promise in a tool's code must not take every other run down with it.
  process.on('unhandledRejection', (error) => logger.error({ err: error }, 'unhandled rejection'));
  const signal = await new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
  logger.info({ signal }, 'shutting down');
  await server.close();
}

try {
  await serve();
  process.exit(0);
} catch (error) {
  console.error(error instanceof ConfigurationError ? error.message : error);
  process.exit(1);
}
