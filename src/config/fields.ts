import { z } from 'zod';

/** What upstreams accept as a tool's name. Agents follow the same rule, since they can be offered as tools. */
export const name = z.string().regex(/^[a-zA-Z0-9_-]{1,64}$/, 'A name has 1 to 64 letters, digits, "_" or "-"');

export const text = z.string().trim().min(1, 'This is empty. Fill it in or remove it');

/** One of a few words, in any letter case. */
export function choice<const Word extends string>(...words: Word[]): z.ZodType<Word, Word> {
  const match = (value: unknown): Word | undefined =>
    words.find((word) => typeof value === 'string' && word.toLowerCase() === value.trim().toLowerCase());
  return z.preprocess((value: Word) => match(value), z.enum(words, { error: `Write one of: ${words.join(', ')}` }));
}

export const httpUrl = text.superRefine((value, context) => {
  if (!/^https?:\/\/[^/\\]/i.test(value) || !URL.canParse(value)) {
    context.addIssue('Write a whole address, such as https://host/path, with no {placeholder} in its host or port');
  } else if (/^[^/]*\/\/[^/?#]*@/.test(value)) {
    context.addIssue('An address cannot hold a user name or a password');
  }
});
