import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ConfigurationError } from '../core/errors.js';
import type { Tool } from '../core/tool.js';
import type { Backend } from './backend.js';

export async function moduleBackend(module: string, directory: string): Promise<Backend> {
  const path = resolve(directory, module);
  if (!existsSync(path))
    throw new ConfigurationError(`${path} does not exist. Paths are relative to the configuration`);
  const exports = (await import(pathToFileURL(path).href).catch((cause: unknown) => {
    throw new ConfigurationError(`${path} failed to load: ${String(cause)}`, { cause });
  })) as { default?: Tool['run'] };
  const run = exports.default;
  if (typeof run !== 'function') {
    throw new ConfigurationError(`${path} must have: export default async (args, context) => result`);
  }
  // The path as written is the same on every replica.
  return { target: `module ${module}`, call: async (args, context) => ({ value: await run(args, context) }) };
}
