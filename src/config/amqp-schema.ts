import { z } from 'zod';
import { agents, tenant } from './access-schema.js';
import { text } from './fields.js';
import { numeric } from './values.js';

const maxPrefetch = 1000;

const url = text.refine(
  (value) => /^amqps?:\/\/[^/]/i.test(value) && URL.canParse(value),
  'Write an address such as amqp://user:password@host:5672/vhost, with special characters percent-encoded',
);

// The protocol allows 255 bytes, and the name of the waiting queue is made from the task queue's.
const queue = text.refine(
  (name) => Buffer.byteLength(name) <= 240 && !name.startsWith('amq.'),
  'A queue name has at most 240 bytes, and does not start with "amq."',
);

export const amqpSchema = z
  .strictObject({
    url,
    task_queue: queue.default('agent.task.queue'),
    result_queue: queue.default('agent.result.queue'),
    dead_letter_queue: queue.default('agent.dead.queue'),
    prefetch: numeric(z.number().int().min(1).max(maxPrefetch)).default(16),
    tenant: tenant.optional(),
    agents,
  })
  .superRefine((settings, context) => {
    if (new Set([settings.task_queue, settings.result_queue, settings.dead_letter_queue]).size < 3) {
      context.addIssue('task_queue, result_queue and dead_letter_queue must be three different queues');
    }
  });

export type AmqpSettings = z.output<typeof amqpSchema>;
