import { type Job, Queue, WaitingError, Worker } from 'bullmq';
import type { Logger } from '../../core/logger.js';
import { type Client, createPatientClient, type Target } from './clients.js';
import { queueName } from './keys.js';

export type Work = (id: string) => Promise<void>;

// BullMQ refuses an id of digits alone, and one like `wait` would be taken for a key of its own.
const idPrefix = 'job-';
const restMs = 1000;
const ignore = (): void => undefined;

export function jobIdOf(id: string): string {
  return idPrefix + id;
}

export function createQueue(connection: Client, prefix: string): Queue {
  return new Queue(queueName, {
    connection,
    prefix,
    skipWaitingForReady: true,
    skipVersionCheck: true,
    skipMetasUpdate: true,
    defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
  }).on('error', ignore);
}

export class JobWorker {
  private readonly client: Client;
  private readonly worker: Worker;
  private resting?: NodeJS.Timeout;
  private stopped = false;

  constructor(
    target: Target,
    prefix: string,
    { concurrency, work }: { concurrency: number; work: Work },
    private readonly logger: Logger,
  ) {
    this.client = createPatientClient(target).on('error', ignore);
    this.worker = new Worker(queueName, (job, token) => this.process(job, token, work), {
      connection: this.client,
      prefix,
      concurrency,
      skipVersionCheck: true,
      // A killed worker's jobs are back in line within 14 s, however often that happens to one.
      lockDuration: 10_000,
      lockRenewTime: 4000,
      stalledInterval: 2000,
      maxStalledCount: Number.MAX_SAFE_INTEGER,
      runRetryDelay: restMs,
    }).on('error', (error) => this.rest(error));
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.resting);
    await this.worker.pause(true);
  }

  async close(): Promise<void> {
    await this.worker.close(true);
    this.client.disconnect();
  }

  private async process(job: Job, token: string | undefined, work: Work): Promise<void> {
    // A paused worker still takes the job that it was already waiting for.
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

  /** When Redis answers with an error, as a full or demoted one does, BullMQ would ask again without a pause. */
  private rest(error: Error): void {
    if (this.stopped || this.resting) return;
    this.logger.debug({ cause: error.message }, 'The background worker rests after an error from Redis.');
    void this.worker.pause(true);
    this.resting = setTimeout(() => {
      this.resting = undefined;
      void this.worker.resume();
    }, restMs).unref();
  }
}
