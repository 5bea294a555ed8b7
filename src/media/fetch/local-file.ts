import { createReadStream } from 'node:fs';
import { realpath, stat } from 'node:fs/promises';
import { basename, join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { invalid } from '../processing/refusals.js';
import { checkSize, collect, type Fetched, type Limits } from './fetched.js';

const real = (path: string): Promise<string | undefined> => realpath(path).catch(() => undefined);

export async function readLocalFile(url: URL, folders: readonly string[], limits: Limits): Promise<Fetched> {
  if (!folders.length) throw invalid('file:// URLs are off. To allow a folder, add it to media.folders.');
  const named = fileURLToPath(url);
  const [path, ...roots] = await Promise.all([named, ...folders].map(real));
  const stats = path && roots.some((root) => root && path.startsWith(join(root, sep))) && (await stat(path));
  // One answer for "outside" and "missing", so that a caller cannot learn which files exist.
  if (!stats || !stats.isFile()) throw invalid('The file:// URL does not name a regular file under media.folders.');
  checkSize(stats.size, limits.maxBytes);
  const bytes = await collect(createReadStream(path, { signal: limits.signal }), limits.maxBytes);
  return { bytes, name: basename(named) };
}
