import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { GatewayError } from '../core/errors.js';
import { randomHex } from '../core/random.js';
import { sessionKeyLength, type Store } from '../store/store.js';

/** The record is kept as a session's is, under a key that no digest gives. */
const key = '0'.repeat(sessionKeyLength);
const recordTtlMs = 30 * 24 * 3_600_000;
const recheckMs = 2000;
const renewMs = 3_600_000;

async function identityOf(indexFile: string): Promise<string> {
  const file = `${indexFile}.id`;
  await mkdir(dirname(file), { recursive: true });
  await writeFile(file, randomHex(16), { flag: 'wx' }).catch((error: unknown) => {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  });
  return (await readFile(file, 'utf8')).trim();
}

function foreign(recorded: string): GatewayError {
  return new GatewayError(
    'knowledge_unavailable',
    'Another replica on this Redis keeps knowledge in an embedded index of its own, so the two would answer ' +
      'differently. Give every replica KNOWLEDGE_DATABASE_URL (PostgreSQL) or KNOWLEDGE_URL (a knowledge service). ' +
      `If this is the only replica and DATA_DIR was replaced on purpose, set KNOWLEDGE_REPLACES_INDEX=${recorded}`,
  );
}

/**
 * Records in a shared store which embedded index is the one. The function that it gives throws on a replica that has
 * another. While the store is away, the last verdict stands.
 */
export async function soleIndex(store: Store, file: string, replaces?: string): Promise<() => Promise<void>> {
  const own = await identityOf(file);
  let [checkedAt, renewedAt] = [0, 0];
  let verdict: Promise<GatewayError | undefined> | undefined;

  async function check(): Promise<GatewayError | undefined> {
    for (;;) {
      const { record = own, version } = await store.read(key, {});
      if (record !== own && record !== replaces) return foreign(record);
      if (version && record === own && Date.now() - renewedAt < renewMs) return undefined;
      const commit = { key, expected: version, version: randomHex(16), record: own, ttlMs: recordTtlMs };
      if (!(await store.commit(commit, {}))) renewedAt = Date.now();
    }
  }

  return async () => {
    if (Date.now() - checkedAt >= recheckMs) {
      const earlier = verdict;
      checkedAt = Date.now();
      verdict = check().catch((error: unknown) => earlier ?? GatewayError.from(error));
    }
    const refusal = await verdict;
    if (refusal) throw refusal;
  };
}
