import { z } from 'zod';
import { choice, text } from './fields.js';
import { count, flag, numeric, timeout } from './values.js';

/** The most that a tool may hand to the model, and the most that is read of an HTTP reply. */
export const maxResultBytes = 8 * 1024 * 1024;

/** What agents in YAML and in code have in common, with the defaults of both. */
export const agentOptionsSchema = z.strictObject({
  instructions: text,
  description: z.string().trim().default(''),
  model: text.optional(),
  max_steps: count.default(10),
  timeout: timeout.prefault('60s'),
  max_output_tokens: count.optional(),
  max_tokens: count.optional(),
  max_cost: numeric(z.number().positive()).optional(),
  max_tool_errors: count.default(3),
  max_tool_result_bytes: numeric(z.number().int().positive().max(maxResultBytes)).default(1024 * 1024),
  fallback_reply: text.optional(),
  internal: flag.default(false),
  ask_user: flag.default(false),
  on_tool_errors: choice('fail', 'ask_user').default('fail'),
});

/** One entry of `agents:` in gateway.yaml. */
export const agentSchema = agentOptionsSchema
  .extend({ instructions: text.optional(), instructions_file: text.optional(), tools: z.array(text).default([]) })
  .refine(
    (agent) => !agent.instructions !== !agent.instructions_file,
    'Give an agent either "instructions" or "instructions_file"',
  );

export type AgentOptions = z.output<typeof agentOptionsSchema>;
export type AgentSettings = z.output<typeof agentSchema>;
