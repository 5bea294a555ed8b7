import { statSync } from 'node:fs';
import { parse } from 'dotenv';
import { Problems } from './problems.js';
import { readTextFile } from './text-file.js';

const quotedValue = /^([^\n#=]*=[ \t]*)("(?:\\"|[^"])*"|'[^']*'|`[^`]*`)/gm;

/** Finds what dotenv would drop without a word. */
function checkLines(text: string, path: string): void {
  const problems = new Problems();
  const masked = text.replace(
    quotedValue,
    (_match, start: string, value: string) => `${start}${value.replace(/.+/g, '')} `,
  );
  for (const [index, line] of masked.split('\n').entries()) {
    if (/^\s*(#|$)/.test(line)) continue;
    const [, value] = /^\s*(?:export\s+)?[\w.-]+(?:\s*=|:\s)(.*)/.exec(line) ?? [];
    const place = `${path}:${index + 1}`;
    if (value === undefined) problems.add(place, 'Write NAME=value, or start a comment with "#"');
    // Docker Compose and shells keep this "#"; dotenv starts a comment there, which would cut a password short.
    else if (/^([^#]*[^\s#])?#/.test(value)) {
      problems.add(place, 'A "#" is ambiguous here. Put the value in single quotes, or a space before the comment');
    }
  }
  problems.throwIfAny();
}

/** Adds the variables of `./.env`, if there is one, to the environment. Those already there win. */
export function loadDotEnv(path = '.env', env: Record<string, string | undefined> = process.env): void {
  // A Python virtual environment is often a directory of the same name.
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? true) return;
  const text = readTextFile(path);
  checkLines(text, path);
  for (const [name, value] of Object.entries(parse(text))) env[name] ??= value;
}
