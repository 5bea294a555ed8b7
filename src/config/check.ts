import { z } from 'zod';
import { type Path, suggest } from './problems.js';

const typeHints: Readonly<Record<string, string>> = {
  string: 'Write text here. Put it in quotes if it looks like a number, true or a { mapping }',
  number: 'Write a number',
  int: 'Write a whole number',
  array: 'Write a list, such as [first, second]',
  object: 'Write a mapping, with one "key: value" on each line',
  record: 'Write a mapping, with one "name: value" on each line',
};

/** Checks a value and reports each mistake with its fix, never with the value. */
export function check<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  report: (path: Path, message: string) => void,
): z.output<Schema> | undefined {
  const knownKeys = new Map<string, string[]>();
  const result = schema.safeParse(value, {
    error(issue) {
      // Only here does zod tell which schema refused a key.
      if (issue.inst instanceof z.ZodObject) knownKeys.set(String(issue.path ?? []), Object.keys(issue.inst.shape));
      if (issue.code !== 'invalid_type') return undefined;
      if (issue.input === undefined) return 'This is required. Add it';
      return issue.input === null ? 'This has no value. Fill it in or remove it' : typeHints[issue.expected];
    },
  });
  for (const issue of result.error?.issues ?? []) {
    if (issue.code === 'unrecognized_keys') {
      const known = knownKeys.get(String(issue.path)) ?? [];
      for (const key of issue.keys) report([...issue.path, key], `Unknown key. ${suggest(key, known)}`);
    } else {
      report(issue.path, (issue.code === 'invalid_key' ? (issue.issues[0] ?? issue) : issue).message);
    }
  }
  return result.data;
}
