import fs from 'node:fs/promises';
import { isAbsolute, join, relative, sep } from 'node:path';
import { causeOf, type Entry, isHidden, isWanted, type Source } from './source.js';

interface Listing {
  readonly root: string;
  readonly walked: Set<string>;
  readonly signal: AbortSignal;
}

/** The file system that a folder is on, and where within the root it begins. */
interface Mount {
  readonly path: string;
  readonly device: number;
}

/** Links are followed within the folder. One that leads out could publish any file that the gateway can read. */
export class Folder implements Source {
  constructor(private readonly root: string) {}

  async *list(signal: AbortSignal): AsyncGenerator<Entry> {
    const root = await fs.realpath(this.root);
    yield* this.walk({ root, walked: new Set([root]), signal }, '', { path: '', device: (await fs.stat(root)).dev });
  }

  async read(path: string, signal: AbortSignal): Promise<Buffer> {
    const root = await fs.realpath(this.root);
    return fs.readFile((await this.follow(root, path)).real, { signal });
  }

  private async follow(root: string, path: string): Promise<{ real: string; inner: string }> {
    const real = await fs.realpath(join(root, path));
    const inner = relative(root, real).replaceAll(sep, '/');
    if (!/^\.\.(\/|$)/.test(inner) && !isAbsolute(inner)) return { real, inner };
    throw Object.assign(new Error(), { code: 'it is a link that leads out of the folder' });
  }

  private async *walk(listing: Listing, folder: string, mount: Mount): AsyncGenerator<Entry> {
    const { root, signal } = listing;
    const names = (await fs.readdir(join(root, folder))).sort();
    if (folder && names.every(isHidden)) yield { empty: folder };
    for (const name of names) {
      signal.throwIfAborted();
      const path = folder + name;
      try {
        yield* isHidden(name) ? [{ skipped: path }] : this.visit(listing, path, mount);
      } catch (error) {
        signal.throwIfAborted();
        yield { path, reason: `It cannot be read (${causeOf(error)}).` };
      }
    }
  }

  private async *visit(listing: Listing, path: string, mount: Mount): AsyncGenerator<Entry> {
    const { real, inner } = await this.follow(listing.root, path);
    const stats = await fs.stat(real);
    // A link to a folder counts only when nothing else leads there, as with the hidden folder of a ConfigMap.
    if (stats.isDirectory() && !listing.walked.has(real) && (inner === path || isHidden(inner))) {
      listing.walked.add(real);
      yield* this.walk(
        listing,
        `${path}/`,
        stats.dev === mount.device ? mount : { path: `${path}/`, device: stats.dev },
      );
    } else if (stats.isFile() && isWanted(path)) {
      // Copying and image builds can keep a file's size and mtime, but not its ctime and inode.
      const version = `${stats.size}-${stats.mtimeMs}-${stats.ctimeMs}-${stats.ino}@${mount.path}`;
      yield { path, size: stats.size, version };
    } else yield { skipped: path };
  }
}
