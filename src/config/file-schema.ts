import { z } from 'zod';
import { auditSchema, authSchema, limitsSchema, maskingSchema } from './access-schema.js';
import { agentSchema } from './agent-schema.js';
import { amqpSchema } from './amqp-schema.js';
import { choice, httpUrl, name, text } from './fields.js';
import { knowledgeSchema } from './knowledge-schema.js';
import { mediaSchema } from './media-schema.js';
import { modelSchema } from './model-schema.js';
import { nacosSchema } from './nacos-schema.js';
import { retrieverSchema } from './retrieval-schema.js';
import { toolName, toolSchema } from './tool-schema.js';
import { count, duration, flag, timeout } from './values.js';

const webhookEvents = ['approval.requested', 'approval.resolved', 'question.asked', 'run.finished'] as const;

const secretPrefix = 'whsec_';

/** Always comes out as Standard Webhooks writes a secret. Text without the prefix is the key's own bytes. */
const webhookSecret = text.transform((secret, context) => {
  if (!secret.startsWith(secretPrefix)) return secretPrefix + Buffer.from(secret).toString('base64');
  if (!z.base64().min(1).safeParse(secret.slice(secretPrefix.length)).success) {
    context.addIssue(`What follows ${secretPrefix} must be base64. Make some with: openssl rand -base64 32`);
  }
  return secret;
});

const webhookSchema = z.strictObject({
  url: httpUrl,
  secret: webhookSecret,
  events: z
    .array(choice(...webhookEvents))
    .min(1, 'List at least one event, or leave this out to get all')
    .default([...webhookEvents]),
});

export const fileSchema = z.strictObject({
  models: z.record(z.string(), modelSchema).default({}),
  tools: z.record(toolName, toolSchema).default({}),
  retrievers: z.record(name, retrieverSchema).default({}),
  agents: z.record(name, agentSchema).default({}),
  knowledge: knowledgeSchema,
  sessions: z.strictObject({ ttl: duration.prefault('24h'), lease: timeout.prefault('15s') }).prefault({}),
  approvals: z.strictObject({ ttl: duration.prefault('24h') }).prefault({}),
  background: z
    .strictObject({
      concurrency: count.default(16),
      max_queued: count.default(10_000),
      max_wait: duration.prefault('1h'),
    })
    .prefault({}),
  media: mediaSchema,
  webhooks: z.array(webhookSchema).default([]),
  rabbitmq: amqpSchema.optional(),
  nacos: nacosSchema.optional(),
  auth: authSchema,
  limits: limitsSchema,
  audit: auditSchema,
  masking: maskingSchema,
  studio: flag.default(true),
  metrics: z.strictObject({ public: flag.default(false) }).prefault({}),
  monitor: z
    .strictObject({ enabled: flag.default(false), dir: text.default('monitor'), keep: duration.prefault('7d') })
    .prefault({}),
});

/** The checked gateway.yaml, with defaults filled in and durations in milliseconds. */
export type GatewayFile = z.output<typeof fileSchema>;
/** gateway.yaml as an object, for those who configure the gateway in code. */
export type GatewayFileInput = z.input<typeof fileSchema>;
export type WebhookSettings = z.output<typeof webhookSchema>;
