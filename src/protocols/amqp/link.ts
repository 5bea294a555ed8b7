import type { ChannelModel, ConfirmChannel, ConsumeMessage, Message, Options } from 'amqplib';
import { aside, hasQueue } from './connection.js';

interface Sending {
  readonly queue: string;
  readonly content: Buffer;
  returned?: boolean;
}

/** One connection's channel. When it ends, the broker takes back every task that was not acknowledged. */
export class Link {
  /** Aborts when the channel has ended. */
  readonly ended: AbortSignal;
  private readonly sending = new Set<Sending>();
  private consumerTag?: string;

  private constructor(
    private readonly connection: ChannelModel,
    private readonly channel: ConfirmChannel,
    private readonly complain: (error: unknown) => void,
  ) {
    const ending = new AbortController();
    this.ended = ending.signal;
    channel.on('error', complain);
    channel.on('return', (message) => this.markReturned(message));
    channel.on('close', () => {
      ending.abort();
      this.reconnect();
    });
  }

  static async open(connection: ChannelModel, complain: (error: unknown) => void): Promise<Link> {
    return new Link(connection, await connection.createConfirmChannel(), complain);
  }

  /** Creates a durable queue, but takes one that exists as it is, whatever its type and arguments. */
  async ensureQueue(name: string, options?: Options.AssertQueue): Promise<void> {
    if (await hasQueue(this.connection, name)) return;
    await aside(this.connection, (channel) => channel.assertQueue(name, { ...options, durable: true }));
  }

  async consume(queue: string, prefetch: number, take: (message: ConsumeMessage) => void): Promise<void> {
    await this.channel.prefetch(prefetch);
    const { consumerTag } = await this.channel.consume(queue, (message) => {
      if (message) return take(message);
      this.complain(new Error(`The broker stopped delivering from ${queue}. Was the queue deleted?`));
      this.reconnect();
    });
    this.consumerTag = consumerTag;
  }

  async stopConsuming(): Promise<void> {
    if (this.consumerTag !== undefined && !this.ended.aborted) await this.channel.cancel(this.consumerTag);
  }

  /** Resolves to whether the broker has confirmed that the message is in that queue. */
  send(queue: string, content: Buffer, options: Options.Publish): Promise<boolean> {
    // Direct reply-to is no queue, so the broker may return a mandatory message that it has delivered.
    const mandatory = !queue.startsWith('amq.rabbitmq.reply-to');
    const sending: Sending = { queue, content };
    return new Promise((resolve) => {
      this.channel.sendToQueue(queue, content, { ...options, mandatory, persistent: true }, (error) => {
        this.sending.delete(sending);
        resolve(!error && !sending.returned);
      });
      this.sending.add(sending);
    });
  }

  acknowledge(message: Message): void {
    this.channel.ack(message);
  }

  /** Unlike closing the connection, this lets the acknowledgements that are on their way arrive first. */
  async close(): Promise<void> {
    await this.channel.close();
  }

  /** A return comes before its confirmation, and does not say which one that is. */
  private markReturned({ fields, content }: Message): void {
    for (const sending of this.sending) {
      if (sending.queue === fields.routingKey && sending.content.equals(content)) sending.returned = true;
    }
  }

  /** The library recovers connections and not channels, so the connection goes too. It may be gone already. */
  private reconnect(): void {
    setImmediate(() => void this.connection.close().catch(() => undefined));
  }
}
