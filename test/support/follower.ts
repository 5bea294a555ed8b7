import type { Source } from '../../src/knowledge/sources/source.js';
import { emptyTally, Synchroniser } from '../../src/knowledge/sources/synchronise.js';

/** A base in memory that follows `source`, and notes which files were read. */
export function follow(source: Source, documents = new Map<string, any>(), recipe = 'usual') {
  const reads: string[] = [];
  const synchroniser = new Synchroniser(
    { list: (signal) => source.list(signal), read: (path, signal) => (reads.push(path), source.read(path, signal)) },
    {
      maxFileBytes: 100,
      recipe,
      async *documents() {
        yield* documents.values();
      },
      add: async (files) => files.forEach((file) => documents.set(file.id, file)),
      delete: async (ids) => ids.forEach((id) => documents.delete(id)),
    },
  );
  async function sync(retry = false) {
    const tally = emptyTally();
    reads.length = 0;
    await synchroniser.run({ tally, retry, signal: new AbortController().signal });
    return { ...tally, reads: reads.toSorted() };
  }
  const texts = () => Object.fromEntries([...documents].map(([id, { bytes }]) => [id, String(bytes)]));
  return { documents, sync, texts };
}
