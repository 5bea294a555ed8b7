import { z } from 'zod';
import { choice, text } from './fields.js';
import { retrievalFields } from './retrieval-schema.js';
import { count, flag, numeric, timeout } from './values.js';
import { code, expression, outputSchema, workflowFields } from './workflow-schema.js';

/** The most that a tool may hand to the model, and the most that is read of an HTTP reply. */
export const maxResultBytes = 8 * 1024 * 1024;

const layers = z.array(z.union([text, z.strictObject({ file: text })])).min(1);
const wording = {
  instructions: z.union([text, layers], { error: 'Write text, or a list of texts and { file: path }' }).optional(),
  instructions_file: text.optional(),
};
const eitherWording = 'Give an agent either "instructions" or "instructions_file"';

const version = z
  .strictObject({ ...wording, weight: numeric(z.number().nonnegative()).default(1) })
  .refine((one) => !one.instructions || !one.instructions_file, eitherWording);

const tier = z.strictObject({ to: text, when: expression.optional() });

const fields = {
  ...wording,
  versions: z
    .record(z.string().min(1).max(64), version)
    .refine(
      (versions) => Object.values(versions).some(({ weight }) => weight > 0),
      'Give at least one version a weight above 0',
    )
    .optional(),
  description: z.string().trim().default(''),
  model: text.optional(),
  escalate: z
    .preprocess((value: z.input<typeof tier> | z.input<typeof tier>[]) => [value].flat(), z.array(tier))
    .default([]),
  output_schema: outputSchema.optional(),
  output_retries: numeric(z.number().int().min(0).max(10)).default(2),
  memory: choice('summarize', 'trim').default('summarize'),
  ...retrievalFields,
  max_steps: count.default(10),
  /** The default depends on the kind of agent. */
  timeout: timeout.optional(),
  max_output_tokens: count.optional(),
  max_tokens: count.optional(),
  max_cost: numeric(z.number().positive()).optional(),
  max_depth: numeric(z.number().int().min(0).max(16)).default(4),
  max_tool_errors: count.default(3),
  max_tool_result_bytes: numeric(z.number().int().positive().max(maxResultBytes)).default(1024 * 1024),
  fallback_reply: text.optional(),
  internal: flag.default(false),
  tracing: flag.default(true),
  ask_user: flag.default(false),
  on_tool_errors: choice('fail', 'ask_user').default('fail'),
  ...workflowFields,
  reply: code.optional(),
  revision: z.union([text, z.number()]).optional(),
};

function checkKind(agent: AgentOptions, context: z.RefinementCtx): void {
  const kinds = (['pipeline', 'graph', 'debate', 'reply'] as const).filter((kind) => agent[kind]);
  const [kind] = kinds;
  const worded = agent.instructions ?? agent.instructions_file ?? agent.versions;
  if (kinds.length > 1) context.addIssue(`Give an agent only one of ${kinds.join(' and ')}`);
  if (kind && worded)
    context.addIssue(`An agent with "${kind}" has no instructions. Give them to the agents that it asks`);
  if (agent.instructions && agent.instructions_file) context.addIssue(eitherWording);
  if (!kind && !worded) context.addIssue(`${eitherWording}, or make it a pipeline, a graph or a debate`);
  if (kind && kind !== 'reply' && (agent.knowledge.length > 0 || agent.long_term_memory))
    context.addIssue(`A ${kind} has no knowledge or long-term memory. Give them to the agents that it asks`);
  if (agent.retrieval && agent.knowledge.length === 0) context.addIssue('"retrieval" needs "knowledge" to search');
  if (agent.stop_when && !agent.pipeline && !agent.graph)
    context.addIssue('Only a pipeline or a graph has "stop_when"');
}

/** What agents in YAML and in code have in common, with the defaults of both. */
export const agentOptionsSchema = z.strictObject(fields).superRefine(checkKind);

/** One entry of `agents:` in gateway.yaml. */
export const agentSchema = z.strictObject({ ...fields, tools: z.array(text).default([]) }).superRefine(checkKind);

export type AgentOptions = z.output<z.ZodObject<typeof fields>>;
export type AgentOptionsInput = z.input<z.ZodObject<typeof fields>>;
export type AgentSettings = z.output<typeof agentSchema>;
