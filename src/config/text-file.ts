import { readFileSync } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { ConfigurationError } from '../core/errors.js';

const reasons: Readonly<Record<string, string>> = {
  ENOENT: 'does not exist. Create it or correct the path',
  EISDIR: 'is a directory. Name a file; Docker makes such a directory when the source of a mount is missing',
  EACCES: "cannot be read. Let the gateway's user read it",
};

/** Told of each file just before it is read, which is how a reload knows what to watch. */
export const readObservers = new Set<(path: string) => void>();

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split('\n').length;
}

function readBytes(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (cause) {
    const code = (cause as NodeJS.ErrnoException).code ?? '';
    throw new ConfigurationError(`${path} ${reasons[code] ?? `cannot be read (${code})`}`, { cause });
  }
}

/** Reads UTF-8, or UTF-16 with a byte order mark. Every line of the result ends in `\n`. */
export function readTextFile(path: string): string {
  for (const observe of readObservers) observe(path);
  const text = legacyHookDecode(readBytes(path)).replace(/\r\n?/g, '\n');
  const damage = text.search(/[\0\uFFFD]/);
  if (damage < 0) return text;
  throw new ConfigurationError(`${path}:${lineAt(text, damage)}: This is not UTF-8 text. Save the file as UTF-8`);
}
