// What open.ts runs on each of its threads.
import { parentPort, workerData } from 'node:worker_threads';
import { ConfigurationError, GatewayError } from '../../core/errors.js';
import { summarize } from './collections.js';
import { type Database, type Sql, unavailable } from './database.js';
import { deleteDocuments, listChunks, listDocuments } from './documents.js';
import type { KnowledgeIndex } from './index.js';
import { lease, noteOf } from './leases.js';
import { type Call, type Reply, type ThreadSettings, withBuffers } from './messages.js';
import { publish, stage } from './publishing.js';
import { enqueue, fail, reembed, release, renew, take } from './queue.js';
import { search } from './search.js';

const { location, timeoutMs } = workerData as ThreadSettings;
const database: Database =
  'url' in location
    ? new (await import('./postgres.js')).PostgresDatabase(location.url, timeoutMs)
    : new (await import('./sqlite.js')).SqliteDatabase(location.file);

const within =
  (transaction: 'read' | 'write') =>
  <Values extends unknown[], Result>(work: (sql: Sql, ...values: Values) => Promise<Result>) =>
  (...values: Values) =>
    database[transaction]((sql) => work(sql, ...values));
const reading = within('read');
const writing = within('write');

const methods: KnowledgeIndex & Pick<Database, 'prepare'> = {
  search: reading(search),
  documents: reading(listDocuments),
  chunks: reading(listChunks),
  collections: reading(summarize),
  note: reading(noteOf),
  enqueue: writing(enqueue),
  take: writing(take),
  renew: writing(renew),
  stage: writing(stage),
  publish: writing(publish),
  fail: writing(fail),
  release: writing(release),
  reembed: writing(reembed),
  lease: writing(lease),
  async delete(collection, which) {
    const count = await writing(deleteDocuments)(collection, which);
    if (count > 0) await database.scrub();
    return count;
  },
  prepare: () => database.prepare(),
  close: () => database.close(),
};

function failure(thrown: unknown): Pick<Reply, 'failure'> {
  if (thrown instanceof ConfigurationError) return { failure: { message: thrown.message } };
  const { error, message, cause, retryAfterMs } = GatewayError.from(thrown);
  return { failure: { error, message, cause, retryAfterMs } };
}

async function perform({ method, values, sentAt }: Call): Promise<unknown> {
  // Under more load than the thread can bear, working for callers who have left would keep it behind for good.
  if (Date.now() - sentAt > timeoutMs) throw unavailable(new Error(`A call waited over ${timeoutMs} ms for its turn.`));
  return (methods[method] as (...values: unknown[]) => Promise<unknown>)(...withBuffers(values));
}

parentPort?.on('message', (call: Call) => {
  void perform(call)
    .then((value) => ({ value }), failure)
    .then((outcome) => parentPort?.postMessage({ id: call.id, ...outcome } satisfies Reply));
});
