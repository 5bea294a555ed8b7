import { z } from 'zod';
import { choice, name, text } from './fields.js';
import { count, flag, numeric } from './values.js';

const maxConcurrency = 1000;

/** An agent in code can give a function wherever YAML has a CEL expression or the path of a module. */
export type Callback = (...args: never[]) => unknown;
const callback = z.custom<Callback>((value) => typeof value === 'function');

export const expression = z.union([text, z.boolean().transform(String), callback], { error: 'Write a CEL expression' });
export const code = z.union([text, callback], { error: 'Write the path of a module' });

export const outputSchema = z.record(z.string(), z.unknown(), { error: 'Write a JSON Schema, as a mapping' });

const nodeSchema = z
  .strictObject({
    agent: text.optional(),
    tool: text.optional(),
    function: code.optional(),
    needs: z
      .preprocess((value: string | string[]) => (typeof value === 'string' ? [value] : value), z.array(text))
      .default([]),
    when: expression.optional(),
    input: z
      .union([expression, z.record(z.string(), expression)], { error: 'Write a CEL expression, or a mapping of them' })
      .optional(),
    for_each: expression.optional(),
    concurrency: numeric(z.number().int().min(1).max(maxConcurrency)).default(100),
    on_error: choice('fail', 'continue', 'skip').default('fail'),
    history: flag.optional(),
  })
  .refine(
    (node) => [node.agent, node.tool, node.function].filter(Boolean).length === 1,
    'Give a node exactly one of "agent", "tool" and "function"',
  )
  .refine((node) => !node.function || !node.input, 'A function is given all variables, so its node has no "input"');

const debateSchema = z.strictObject({
  agents: z.array(text).min(2, 'A debate needs at least two agents'),
  max_rounds: count.pipe(z.number().max(100)).default(3),
  done_signal: text.default('[DONE]'),
  convergence: z
    .strictObject({
      threshold: numeric(z.number().gt(0).max(1)).default(0.9),
      embedding: text.optional(),
      function: code.optional(),
    })
    .prefault({}),
  judge: text.optional(),
});

export const workflowFields = {
  pipeline: z.array(text).min(1, 'List at least one agent').optional(),
  stop_when: expression.optional(),
  graph: z
    .record(name, nodeSchema)
    .refine((nodes) => Object.keys(nodes).length > 0, 'Give a graph at least one node')
    .optional(),
  debate: debateSchema.optional(),
};

export type ExpressionSource = z.output<typeof expression>;
export type NodeSettings = z.output<typeof nodeSchema>;
export type DebateSettings = z.output<typeof debateSchema>;
