import type { Logger } from '../../core/logger.js';
import type { Jobs } from '../jobs.js';

/** A line in memory. After a restart it is filled again from the sessions' due tasks. */
export class EmbeddedJobs implements Jobs {
  private readonly line = new Set<string>();
  private readonly running = new Set<string>();
  private worker?: { concurrency: number; work: (id: string) => Promise<void> };

  constructor(private readonly logger: Logger) {}

  add(id: string): Promise<void> {
    if (!this.running.has(id)) this.line.add(id);
    this.takeSoon();
    return Promise.resolve();
  }

  waiting(): Promise<number> {
    return Promise.resolve(this.line.size);
  }

  start(concurrency: number, work: (id: string) => Promise<void>): void {
    this.worker = { concurrency, work };
    this.takeSoon();
  }

  stop(): Promise<void> {
    this.worker = undefined;
    return Promise.resolve();
  }

  close(): Promise<void> {
    return this.stop();
  }

  private takeSoon(): void {
    setImmediate(() => {
      for (const id of this.line) {
        if (!this.worker || this.running.size >= this.worker.concurrency) return;
        void this.run(id, this.worker.work);
      }
    });
  }

  private async run(id: string, work: (id: string) => Promise<void>): Promise<void> {
    this.line.delete(id);
    this.running.add(id);
    try {
      await work(id);
    } catch (err) {
      this.logger.error({ err, job: id }, 'A background job failed.');
    }
    this.running.delete(id);
    this.takeSoon();
  }
}
