import { type ChannelModel, connect, type RecoveringChannelModel } from 'amqplib';
import { throttledWarning } from '../../observability/throttled-warning.js';
import { waitAtMost } from '../../resilience/waiting.js';
import { connectOptions } from './connection.js';
import type { Host } from './host.js';
import { Link } from './link.js';
import { Worker } from './worker.js';

/** How long a broker that does not answer can hold up each step of the shutdown. */
const patienceMs = 2000;

function briefly(work: Promise<unknown>): Promise<unknown> {
  return waitAtMost(patienceMs, work).catch(() => undefined);
}

/** Consumes the task queue, through every outage of the broker, also one at start-up. */
export class Consumer {
  private connection?: RecoveringChannelModel;
  private current?: { readonly link: Link; readonly worker: Worker };
  private stopped = false;
  private readonly socket = new AbortController();
  private complain: (error: unknown) => void;

  constructor(private readonly host: Host) {
    this.complain = this.newComplaints();
  }

  /** Does not wait for the broker. */
  async start(): Promise<void> {
    const setup = (connection: ChannelModel): Promise<void> => this.consume(connection);
    const { url } = this.host.settings;
    const recovery = { initialDelay: 500, maxDelay: 5000, waitForConnect: false, setup };
    this.connection = await connect(url, { ...connectOptions(url, this.socket.signal), recovery });
    for (const event of ['error', 'connect-failed', 'disconnect', 'blocked']) {
      this.connection.on(event, (cause: unknown) => this.stopped || this.complain(cause));
    }
  }

  /** Takes no more tasks. Those that are running are still answered. */
  stop(): void {
    this.stopped = true;
    this.current?.worker.stop();
    this.current?.link.stopConsuming().catch(() => undefined);
  }

  /** Call it after the runs are drained. The broker takes back whatever was not answered. */
  async close(): Promise<void> {
    await briefly(Promise.all([...(this.current?.worker.tasks ?? [])]));
    if (this.current) await briefly(this.current.link.close());
    if (this.connection) await briefly(this.connection.close());
    this.socket.abort();
  }

  private async consume(connection: ChannelModel): Promise<void> {
    const { settings, logger } = this.host;
    const { task_queue: queue, prefetch } = settings;
    const complain = (error: unknown): void => this.complain(error);
    const link = await Link.open(connection, complain);
    for (const name of [settings.dead_letter_queue, settings.result_queue, queue]) await link.ensureQueue(name);
    if (this.stopped) return;
    const worker = new Worker(link, this.host, complain);
    this.current = { link, worker };
    await link.consume(queue, prefetch, (message) => worker.take(message));
    this.complain = this.newComplaints();
    logger.info({ queue, prefetch }, 'consuming from RabbitMQ');
  }

  /** The first trouble after a good connection is always logged. */
  private newComplaints(): (error: unknown) => void {
    return throttledWarning(this.host.logger, 'trouble with RabbitMQ');
  }
}
