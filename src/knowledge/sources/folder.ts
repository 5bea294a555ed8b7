import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { isAbsolute, join, relative, sep } from 'node:path';
import { causeOf, type Entry, isHidden, isWanted, type Source } from './source.js';

/** Links are followed within the folder. One that leads out could publish any file that the gateway can read. */
export class Folder implements Source {
  constructor(private readonly root: string) {}

  async *list(signal: AbortSignal): AsyncGenerator<Entry> {
    const root = await realpath(this.root);
    yield* this.walk(root, '', new Set([root]), signal);
  }

  async read(path: string, signal: AbortSignal): Promise<Buffer> {
    const root = await realpath(this.root);
    return readFile((await this.follow(root, path)).real, { signal });
  }

  private async follow(root: string, path: string): Promise<{ real: string; inner: string }> {
    const real = await realpath(join(root, path));
    const inner = relative(root, real).replaceAll(sep, '/');
    if (!/^\.\.(\/|$)/.test(inner) && !isAbsolute(inner)) return { real, inner };
    throw Object.assign(new Error(), { code: 'it is a link that leads out of the folder' });
  }

  private async *walk(root: string, folder: string, walked: Set<string>, signal: AbortSignal): AsyncGenerator<Entry> {
    for (const name of (await readdir(join(root, folder))).sort()) {
      signal.throwIfAborted();
      const path = folder + name;
      try {
        yield* isHidden(name) ? [{ skipped: path }] : this.visit(root, path, walked, signal);
      } catch (error) {
        signal.throwIfAborted();
        yield { path, reason: `It cannot be read (${causeOf(error)}).` };
      }
    }
  }

  private async *visit(root: string, path: string, walked: Set<string>, signal: AbortSignal): AsyncGenerator<Entry> {
    const { real, inner } = await this.follow(root, path);
    const stats = await stat(real);
    // A link to a folder counts only when nothing else leads there, as with the hidden folder of a ConfigMap.
    if (stats.isDirectory() && !walked.has(real) && (inner === path || isHidden(inner))) {
      yield* this.walk(root, `${path}/`, walked.add(real), signal);
    } else if (stats.isFile() && isWanted(path)) {
      // Copying and image builds can keep a file's size and mtime, but not its ctime and inode.
      yield { path, size: stats.size, version: `${stats.size}-${stats.mtimeMs}-${stats.ctimeMs}-${stats.ino}` };
    } else yield { skipped: path };
  }
}
