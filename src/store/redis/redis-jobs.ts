import type { Queue } from 'bullmq';
import type { Logger } from '../../core/logger.js';
import type { Jobs } from '../jobs.js';
import { taskTtlMs } from '../store.js';
import type { Connection } from './connection.js';
import type { JobWorker, Work } from './bullmq.js';
import { type Keys, queueName } from './keys.js';
import { script } from './script.js';

const lookEveryMs = 500;

const countScript = script(`return { redis.call('LLEN', KEYS[1]), redis.call('LLEN', KEYS[2]) }`);

// BullMQ gives its keys no expiry, and would keep 10,000 events that nobody reads.
const tidyScript = script(`
redis.call('HSET', KEYS[1], 'opts.maxLenEvents', 10)
for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, ${taskTtlMs}) end
`);

/** Loads BullMQ only once there is a job, so a gateway without background runs never pays for it. */
export class RedisJobs implements Jobs {
  private library?: Promise<typeof import('./bullmq.js')>;
  private queue?: Queue;
  private worker?: JobWorker;
  private wanted?: { concurrency: number; work: Work };
  private looking?: NodeJS.Timeout;

  constructor(
    private readonly keys: Keys,
    private readonly connection: Connection,
    private readonly logger: Logger,
  ) {}

  async add(id: string): Promise<void> {
    const { connection } = this;
    // An outage is reported before the library's loading time is added to it.
    if (!this.queue) await this.count();
    const { createQueue, jobIdOf } = await this.load();
    this.queue ??= createQueue(connection, this.keys.jobs);
    const jobId = jobIdOf(id);
    const names = this.named('meta', 'id', 'events', 'marker', 'wait', 'active', jobId);
    const added = this.queue.add('run', {}, { jobId }).then(() => connection.run(tidyScript, names, []));
    await connection.guard(added);
    void this.wakeWorker();
  }

  async waiting(): Promise<number> {
    const [waiting] = await this.count();
    return waiting;
  }

  start(concurrency: number, work: Work): void {
    this.wanted = { concurrency, work };
    // Active jobs count too: they may be a dead replica's, and only a worker puts those back in line.
    const look = async (): Promise<void> => {
      const counts = await this.count().catch(() => []);
      if (counts.some((count) => count > 0)) await this.wakeWorker();
    };
    this.looking = setInterval(() => void look(), lookEveryMs).unref();
    void look();
  }

  async stop(): Promise<void> {
    this.wanted = undefined;
    clearInterval(this.looking);
    await this.worker?.stop();
  }

  async close(): Promise<void> {
    await this.stop();
    await this.worker?.close();
    await this.queue?.close();
    this.connection.close();
  }

  private async wakeWorker(): Promise<void> {
    const { JobWorker } = await this.load();
    if (!this.wanted) return;
    this.worker ??= new JobWorker(this.connection, this.keys.jobs, this.wanted, this.logger);
    this.worker.wake();
  }

  private load(): Promise<typeof import('./bullmq.js')> {
    return (this.library ??= import('./bullmq.js'));
  }

  private count(): Promise<[waiting: number, active: number]> {
    return this.connection.run(countScript, this.named('wait', 'active'), []);
  }

  private named(...names: string[]): string[] {
    return names.map((name) => `${this.keys.jobs}:${queueName}:${name}`);
  }
}
