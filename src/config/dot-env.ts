import { statSync } from 'node:fs';
import { parse } from 'dotenv';
import { Problems } from './problems.js';
import { lineAt, readTextFile } from './text-file.js';

// Docker Compose and shells keep this "#"; dotenv starts a comment there, which would cut a password short.
const ambiguousComment = /^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=(?:[ \t]*[^\s'"`#][^\n#]*)?(?<!\s)#/gm;

/** Adds the variables of `./.env`, if there is one, to the environment. Those already there win. */
export function loadDotEnv(path = '.env', env: Record<string, string | undefined> = process.env): void {
  // A Python virtual environment is often a directory of the same name.
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? true) return;
  const text = readTextFile(path);
  const problems = new Problems();
  for (const { index, 1: name } of text.matchAll(ambiguousComment)) {
    const fix = 'Put the value in single quotes, or put a space before the comment';
    problems.add(`${path}:${lineAt(text, index)}: ${name ?? ''}`, `The "#" may or may not start a comment. ${fix}`);
  }
  problems.throwIfAny();
  for (const [name, value] of Object.entries(parse(text))) env[name] ??= value;
}
