import { accessSync, constants, existsSync } from 'node:fs';
import { dirname, sep } from 'node:path';
import { ConfigurationError } from '../core/errors.js';
import { describe } from './redis/address.js';
import type { StoreSettings } from './settings.js';

/** Refuses the settings that `openStore` would, without opening anything. Resolves to the store's name. */
export async function checkStore(settings: StoreSettings): Promise<string> {
  if (settings.kind === 'redis') {
    const { targetOf } = await import('./redis/open.js');
    return describe(targetOf(settings));
  }
  const { directory } = settings;
  let nearest = directory;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    // With the separator, a file is refused too.
    accessSync(nearest + sep, constants.W_OK);
  } catch (cause) {
    const fix = 'Set DATA_DIR to a directory that this user can write to.';
    throw new ConfigurationError(`Cannot keep the store in ${directory}. ${fix}`, { cause });
  }
  return `the store in ${directory}`;
}
