import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ConfigurationError } from '../core/errors.js';
import type { Tool } from '../core/tool.js';
import type { Backend } from './backend.js';

/** The default export of one of the user's modules. */
export async function importFunction(module: string, directory: string): Promise<unknown> {
  const path = resolve(directory, module);
  if (!existsSync(path))
    throw new ConfigurationError(`${path} does not exist. Paths are relative to the configuration`);
  const exports = (await import(pathToFileURL(path).href).catch((cause: unknown) => {
    throw new ConfigurationError(`${path} failed to load: ${String(cause)}`, { cause });
  })) as { default?: unknown };
  if (typeof exports.default === 'function') return exports.default;
  throw new ConfigurationError(`${path} must have: export default async (args, context) => result`);
}

export async function moduleBackend(module: string, directory: string): Promise<Backend> {
  const run = (await importFunction(module, directory)) as Tool['run'];
  // The path as written is the same on every replica.
  return { target: `module ${module}`, call: async (args, context) => ({ value: await run(args, context) }) };
}
