import { connect } from 'amqplib';
import type { AmqpSettings } from '../../config/amqp-schema.js';
import { connectOptions, hasQueue } from '../../protocols/amqp/connection.js';
import type { Finding } from './report.js';

const timeoutMs = 30_000;

function reasonOf({ message, code }: NodeJS.ErrnoException): string {
  // The library drops the broker's own words for this.
  if (message.includes('Expected ConnectionOpenOk'))
    return 'The virtual host does not exist, or is closed to this user';
  return message || String(code);
}

/** Only looks: a check makes no queue and takes no task. */
export async function reachRabbitMq(settings: AmqpSettings): Promise<Finding> {
  const { url, task_queue, result_queue, dead_letter_queue } = settings;
  const subject = `RabbitMQ at ${new URL(url).host}`;
  try {
    const connection = await connect(url, connectOptions(url, AbortSignal.timeout(timeoutMs)));
    connection.on('error', () => undefined);
    try {
      const missing: string[] = [];
      for (const queue of [task_queue, result_queue, dead_letter_queue]) {
        if (!(await hasQueue(connection, queue))) missing.push(queue);
      }
      const rest = missing.length ? `. Start-up will create ${missing.join(', ')}` : '';
      return { verdict: 'ok', subject, detail: `answered${rest}` };
    } finally {
      await connection.close().catch(() => undefined);
    }
  } catch (error) {
    return { verdict: 'FAIL', subject, detail: reasonOf(error as Error) };
  }
}
