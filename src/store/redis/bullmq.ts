import { createRedisBackendFactory, type Job, Queue, RedisQueueBackend, WaitingError, Worker } from 'bullmq';
import type { Logger } from '../../core/logger.js';
import type { Connection } from './connection.js';
import { queueName } from './keys.js';

export type Work = (id: string) => Promise<void>;

// BullMQ refuses an id of digits alone, and one like `wait` would be taken for a key of its own.
const idPrefix = 'job-';
// The connection reports outages.
const ignore = (): void => undefined;
const skipChecks = { skipWaitingForReady: true, skipVersionCheck: true };

export function jobIdOf(id: string): string {
  return idPrefix + id;
}

export function createQueue({ client }: Connection, prefix: string): Queue {
  return new Queue(queueName, {
    connection: client,
    prefix,
    ...skipChecks,
    skipMetasUpdate: true,
    defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
  }).on('error', ignore);
}

/**
 * A worker that sleeps until it is woken. BullMQ's own blocking read can hang for good when a cluster restarts,
 * and after an error from Redis it asks again without a pause.
 */
export class JobWorker {
  private readonly worker: Worker;
  private stopped = false;
  private endSleep?: () => void;

  constructor(
    connection: Connection,
    prefix: string,
    { concurrency, work }: { concurrency: number; work: Work },
    private readonly logger: Logger,
  ) {
    const sleep = (): Promise<null> => new Promise((resolve) => (this.endSleep = () => resolve(null)));
    class Backend extends RedisQueueBackend {
      override waitForJob = sleep;

      override moveToActive(token: string, name?: string): Promise<unknown[]> {
        return connection.guard(super.moveToActive(token, name)).catch(() => []);
      }
    }
    const createBackend = createRedisBackendFactory({ Backend });

    this.worker = new Worker(
      queueName,
      (job, token) => this.process(job, token, work),
      {
        connection: connection.client,
        prefix,
        concurrency,
        ...skipChecks,
        // A killed worker's jobs are back in line within 14 s, however often that happens to one.
        lockDuration: 10_000,
        lockRenewTime: 4000,
        stalledInterval: 2000,
        maxStalledCount: Number.MAX_SAFE_INTEGER,
        runRetryDelay: 1000,
      },
      (name, options) => createBackend(name, options, { withBlockingConnection: false }),
    ).on('error', ignore);
  }

  /** Makes it look for jobs, if it has room for one. */
  wake(): void {
    if (!this.stopped) this.endSleep?.();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.worker.pause(true);
  }

  close(): Promise<void> {
    return this.worker.close(true);
  }

  private async process(job: Job, token: string | undefined, work: Work): Promise<void> {
    // A paused worker still gets the job that it had already asked for.
    if (this.stopped) {
      await job.moveToWait(token);
      throw new WaitingError();
    }
    const id = (job.id ?? '').slice(idPrefix.length);
    try {
      await work(id);
    } catch (err) {
      this.logger.error({ err, job: id }, 'A background job failed.');
    }
  }
}
