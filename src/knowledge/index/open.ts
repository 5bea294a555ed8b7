import { Worker } from 'node:worker_threads';
import { ConfigurationError, GatewayError } from '../../core/errors.js';
import { unavailable } from './database.js';
import type { Claim, IndexLocation, KnowledgeIndex } from './index.js';
import { type Call, type Reply, type ThreadSettings, withBuffers } from './messages.js';
import { program } from './thread-program.js';

/**
 * Nothing is started or created before the first call, which also brings the schema up to date.
 * Reads and writes have a thread each, so that neither the event loop nor a search waits for ingestion.
 */
export function openIndex(location: IndexLocation): KnowledgeIndex {
  const reader = new Thread({ location, timeoutMs: 10_000 });
  const writer = new Thread({ location, timeoutMs: 120_000 });
  let prepared: Promise<unknown> | undefined;
  const on =
    (thread: Thread, method: Call['method']) =>
    async <Result>(...values: unknown[]): Promise<Result> => {
      await (prepared ??= writer.call('prepare', []).catch((error: unknown) => {
        prepared = undefined;
        throw error;
      }));
      return (await thread.call(method, values)) as Result;
    };
  // Callers pass whole jobs, whose bytes must not be copied with every call.
  const claim = ({ collection, token }: Claim): Claim => ({ collection, token });
  return {
    search: on(reader, 'search'),
    documents: on(reader, 'documents'),
    chunks: on(reader, 'chunks'),
    collections: on(reader, 'collections'),
    note: on(reader, 'note'),
    enqueue: on(writer, 'enqueue'),
    take: on(writer, 'take'),
    renew: (jobs, leaseMs) => on(writer, 'renew')(jobs.map(claim), leaseMs),
    stage: (batches, model) =>
      on(writer, 'stage')(
        batches.map((batch) => ({ ...batch, job: claim(batch.job) })),
        model,
      ),
    publish: (jobs) => on(writer, 'publish')(jobs.map(claim)),
    fail: (job, error) => on(writer, 'fail')(claim(job), error),
    release: (jobs, delayMs) => on(writer, 'release')(jobs.map(claim), delayMs),
    delete: on(writer, 'delete'),
    reembed: on(writer, 'reembed'),
    lease: on(writer, 'lease'),
    close: () => reader.close().then(() => writer.close()),
  };
}

/** A worker that starts on demand, again if it has died, and keeps the process alive only while it has calls. */
class Thread {
  private readonly waiting = new Map<number, { resolve(value: unknown): void; reject(error: Error): void }>();
  private worker?: Worker;
  private lastId = 0;
  private closed = false;

  constructor(private readonly settings: ThreadSettings) {}

  call(method: Call['method'], values: unknown[]): Promise<unknown> {
    if (this.closed) return Promise.reject(unavailable(new Error('The index is closed.')));
    const worker = (this.worker ??= this.start());
    const id = ++this.lastId;
    return new Promise((resolve, reject) => {
      worker.postMessage({ id, method, values, sentAt: Date.now() } satisfies Call);
      this.waiting.set(id, { resolve, reject });
      worker.ref();
    });
  }

  async close(): Promise<void> {
    const closing = this.worker && this.call('close', []);
    this.closed = true;
    await closing?.catch(() => undefined);
    await this.worker?.terminate();
  }

  private start(): Worker {
    const worker = new Worker(program, { workerData: this.settings, execArgv: [] });
    let cause = new Error('The thread of the index has ended.');
    worker.on('message', ({ id, value, failure }: Reply) => {
      const call = this.waiting.get(id);
      this.waiting.delete(id);
      if (this.waiting.size === 0) worker.unref();
      if (!failure) return call?.resolve(withBuffers(value));
      const { error, message, ...options } = failure;
      call?.reject(error ? new GatewayError(error, message, options) : new ConfigurationError(message));
    });
    worker.on('error', (error) => (cause = error));
    return worker.on('exit', () => {
      this.worker = undefined;
      for (const call of this.waiting.values()) call.reject(unavailable(cause));
      this.waiting.clear();
    });
  }
}
