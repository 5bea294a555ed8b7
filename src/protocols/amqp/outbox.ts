import type { Message, Options } from 'amqplib';
import { envelope } from '../../api/http/envelope.js';
import type { AmqpSettings } from '../../config/amqp-schema.js';
import { GatewayError } from '../../core/errors.js';
import type { TraceContext } from '../../core/tracing.js';
import type { Link } from './link.js';
import { backOff } from './back-off.js';
import { propertyOf } from './task.js';

/** The broker would send a copy to the queues that these name. */
const routingHeaders = ['cc', 'bcc'];

/** Without `user_id`, which the broker checks against the connection's, and without `expiration`. */
function copyOf(task: Message, withheld: readonly string[], added: object = {}): Options.Publish {
  const { contentType, contentEncoding, timestamp, type, appId } = task.properties as Options.Publish;
  const kept = Object.entries(task.properties.headers ?? {}).filter(([name]) => !withheld.includes(name.toLowerCase()));
  return {
    ...{ contentType, contentEncoding, timestamp, type, appId },
    messageId: propertyOf(task, 'messageId'),
    correlationId: propertyOf(task, 'correlationId'),
    replyTo: propertyOf(task, 'replyTo'),
    headers: { ...Object.fromEntries(kept), ...added },
  };
}

/** Sends what becomes of tasks. Each method resolves once the broker has it, and rejects when the link ends. */
export class Outbox {
  constructor(
    private readonly link: Link,
    private readonly settings: AmqpSettings,
    private readonly complain: (error: unknown) => void,
  ) {}

  /** To the task's `reply_to`, or to the result queue when it has none that takes it. */
  async answer(task: Message, { traceId }: TraceContext, outcome: unknown): Promise<void> {
    const content = Buffer.from(envelope(traceId, outcome));
    const messageId = propertyOf(task, 'messageId');
    const options = {
      contentType: 'application/json',
      contentEncoding: 'UTF-8',
      messageId,
      correlationId: propertyOf(task, 'correlationId') ?? messageId,
      headers: { 'x-trace-id': traceId, 'x-error': outcome instanceof GatewayError ? outcome.error : undefined },
    };
    const replyTo = propertyOf(task, 'replyTo');
    if (replyTo !== undefined && (await this.link.send(replyTo, content, options))) return;
    await this.insist(this.settings.result_queue, content, options);
  }

  async deadLetter(task: Message, { traceId }: TraceContext, { error, message }: GatewayError): Promise<void> {
    const queue = this.settings.dead_letter_queue;
    const reason = { 'x-error': error, 'x-error-message': message.slice(0, 1000), 'x-trace-id': traceId };
    await this.insist(queue, task.content, copyOf(task, [...routingHeaders, 'authorization'], reason)).catch(() =>
      // Not every header that can be read can be written again.
      this.insist(queue, task.content, { headers: reason }),
    );
  }

  /** Has the broker put the task back into its queue after `delayMs`. Resolves to whether it will. */
  async postpone(task: Message, key: string, delayMs: number): Promise<boolean> {
    const { task_queue: home } = this.settings;
    const queue = `${home}.waiting`;
    try {
      await this.link.ensureQueue(queue, { deadLetterExchange: '', deadLetterRoutingKey: home });
      // With its history, the broker would take a second return for a cycle, and drop the message.
      const copy = copyOf(task, [...routingHeaders, 'x-death']);
      return await this.link.send(queue, task.content, { ...copy, messageId: key, expiration: Math.ceil(delayMs) });
    } catch (error) {
      this.complain(error);
      return false;
    }
  }

  private async insist(queue: string, content: Buffer, options: Options.Publish): Promise<void> {
    for (let attempt = 0; !(await this.link.send(queue, content, options)); attempt++) {
      this.link.ended.throwIfAborted();
      this.complain(new Error(`The queue ${queue} is full or gone. Its messages wait until it takes them.`));
      await backOff(attempt, this.link.ended);
      await this.link.ensureQueue(queue).catch(this.complain);
    }
  }
}
