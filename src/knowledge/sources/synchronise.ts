import { GatewayError } from '../../core/errors.js';
import { limits } from '../service.js';
import { causeOf, noteSkipped, type Source, type SourceFile } from './source.js';
import type { Tally } from './view.js';

export const maxFiles = 100_000;
const batch = { files: 8, bytes: 32 * 1024 ** 2, deletions: 500 };

export interface Fetched {
  readonly id: string;
  readonly bytes: Buffer;
  /** To be stored as the document's. */
  readonly hash: string;
}

/** The base that follows a source. */
export interface Follower {
  readonly maxFileBytes: number;
  /** A word for the settings that shape chunks. Under another, every file is ingested again. */
  readonly recipe: string;
  documents(): AsyncIterable<{ id: string; hash: string; failed: boolean }>;
  add(files: readonly Fetched[]): Promise<unknown>;
  delete(ids: readonly string[]): Promise<unknown>;
}

export interface Round {
  /** Kept up to date as the round goes on. */
  readonly tally: Tally;
  readonly signal: AbortSignal;
  /** Also queue the unchanged files whose ingestion failed. */
  readonly retry: boolean;
}

type Known = Readonly<Record<'recipe' | 'digest' | 'version', string | undefined> & { failed: boolean }>;

export const emptyTally = (): Tally => ({
  files: 0,
  added: 0,
  changed: 0,
  unchanged: 0,
  removed: 0,
  skipped: 0,
  unsupported: [],
  failures: [],
});

const unmounted = 'This mount point is empty, so its documents stay. To delete them, remove the folder.';

const refusal = (reason: string, cause?: unknown): GatewayError =>
  new GatewayError('knowledge_unavailable', `${reason} Nothing was deleted.`, { cause });

/** Files that are fetched at once. */
function* batchesOf(files: readonly SourceFile[]): Generator<SourceFile[]> {
  let [some, bytes]: [SourceFile[], number] = [[], 0];
  for (const file of files) {
    if (some.push(file) < batch.files && (bytes += file.size) < batch.bytes) continue;
    yield some;
    [some, bytes] = [[], 0];
  }
  yield some;
}

/** A document's stored hash says that it came from the source, what its content was, and which version had it. */
export class Synchroniser {
  /** The stored hashes of files that were touched but not changed, as they would be now. */
  private readonly touched = new Map<string, string>();

  constructor(
    private readonly source: Source,
    private readonly base: Follower,
  ) {}

  async run(round: Round): Promise<void> {
    const { tally, signal } = round;
    const { files, empty } = await this.list(round);
    const known = new Map<string, Known>();
    for await (const { id, hash, failed } of this.base.documents()) {
      const [, recipe, digest, version] = /^source (\w+) (\w+) (.*)/s.exec(hash) ?? [];
      known.set(id, { recipe, digest, version, failed });
      // A subfolder that was another file system and is now empty has most likely come unmounted.
      const mount = /@(.*)/s.exec(version ?? '')?.[1] ?? '';
      if (empty.delete(mount)) tally.failures.push({ path: mount.slice(0, -1), reason: unmounted });
    }
    const unseen = new Set(tally.failures.map(({ path }) => path));
    if (files.length === 0 && [...known.values()].some(({ digest }) => digest)) {
      throw refusal('The source has no readable file, as if it were not mounted.');
    }
    for (const some of batchesOf(files)) {
      signal.throwIfAborted();
      const fetched = (await Promise.all(some.map((file) => this.fetch(file, known.get(file.path), round)))).flat();
      if (fetched.length) await this.base.add(fetched);
      for (const { id } of fetched) tally[known.has(id) ? 'changed' : 'added']++;
    }
    for (const { path } of files) known.delete(path);
    const mayExist = (id: string): boolean =>
      id.split('/').some((_, at, parts) => unseen.has(parts.slice(0, at + 1).join('/')));
    const gone = [...known].flatMap(([id, { digest }]) => (digest && !mayExist(id) ? id : []));
    while (gone.length) {
      signal.throwIfAborted();
      const ids = gone.splice(-batch.deletions);
      await this.base.delete(ids);
      for (const id of ids) this.touched.delete(id);
      tally.removed += ids.length;
    }
  }

  private async list({ tally, signal }: Round): Promise<{ files: SourceFile[]; empty: Set<string> }> {
    const files: SourceFile[] = [];
    const empty = new Set<string>();
    try {
      for await (const entry of this.source.list(signal)) {
        if ('skipped' in entry) noteSkipped(tally, entry.skipped);
        else if ('empty' in entry) empty.add(entry.empty);
        else if ('reason' in entry) tally.failures.push(entry);
        else if ((tally.files = files.push(entry)) > maxFiles) break;
      }
    } catch (cause) {
      signal.throwIfAborted();
      throw refusal(`The source cannot be listed (${causeOf(cause)}).`, cause);
    }
    if (files.length > maxFiles) throw refusal(`The source has more than ${maxFiles} files. Divide it among bases.`);
    return { files, empty };
  }

  private obstacle({ path, size }: SourceFile, known?: Known): string | undefined {
    const { maxFileBytes } = this.base;
    if (known && !known.digest) return 'A document that was added through the API has this id. Delete or rename one.';
    if (Buffer.byteLength(path) > limits.idBytes || /\p{Cc}/u.test(path))
      return `Its path must be one line of at most ${limits.idBytes} bytes.`;
    if (size > maxFileBytes) return `It has ${size} bytes, and the base's max_file_bytes is ${maxFileBytes}.`;
    return size ? undefined : 'The file is empty.';
  }

  /** Nothing when the file is unchanged, or cannot be taken. */
  private async fetch(file: SourceFile, known: Known | undefined, { tally, signal, retry }: Round): Promise<Fetched[]> {
    const { path, version } = file;
    const fail = (reason: string): [] => (tally.failures.push({ path, reason }), []);
    const keep = (): [] => (tally.unchanged++, []);
    const obstacle = this.obstacle(file, known);
    if (obstacle) return fail(obstacle);
    const settled = known?.recipe === this.base.recipe && !(retry && known.failed) ? known : undefined;
    const hashOf = (digest?: string): string => `source ${this.base.recipe} ${digest} ${version}`;
    if (settled && (settled.version === version || this.touched.get(path) === hashOf(settled.digest))) return keep();
    try {
      const bytes = await this.source.read(path, signal);
      const grown = this.obstacle({ ...file, size: bytes.length });
      if (grown) return fail(grown);
      const digest = Buffer.from(await crypto.subtle.digest('SHA-256', bytes)).toString('hex');
      if (digest !== settled?.digest) return [{ id: path, bytes, hash: hashOf(digest) }];
      this.touched.set(path, hashOf(digest));
      return keep();
    } catch (cause) {
      signal.throwIfAborted();
      return fail(`It cannot be read (${causeOf(cause)}).`);
    }
  }
}
