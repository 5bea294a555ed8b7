import { z } from 'zod';

const unitMs = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 } as const;
const durationHint = 'Write a duration with its unit, such as 500ms, 30s, 5m, 24h or 7d';

/** A duration such as `30s`, as milliseconds. */
export const duration = z.string({ error: durationHint }).transform((text, context) => {
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d)$/.exec(text.trim().toLowerCase()) ?? [];
  const milliseconds = Math.round(Number(amount) * unitMs[unit as keyof typeof unitMs]);
  if (!(milliseconds > 0)) context.addIssue(durationHint);
  return milliseconds;
});

/** A duration that a timer waits for. Node's timers fire at once when given more than 24 days. */
export const timeout = duration.pipe(z.number().max(24 * unitMs.d, 'A time-out can be at most 24d'));

/** A number, also when it comes as text from `${NAME}`. */
export function numeric(schema: z.ZodNumber): z.ZodType<number, number | string> {
  return z.preprocess(
    (value: number | string) => (typeof value === 'string' && value.trim() ? Number(value) : value),
    schema,
  );
}

export const count = numeric(z.number().int().positive());

/** A boolean, also when it comes as text from `${NAME}`. */
export const flag = z.union([z.boolean(), z.stringbool()], { error: 'Write true or false' });
