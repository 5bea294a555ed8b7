import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** Ways to break the gateway, which show that the checks can fail. */
export const safeguards: Record<string, { file: string; find: string; put: string }> = {
  'started-write': { file: 'runs/toolset/toolset.js', find: 'if (start && writes)', put: 'if (false)' },
  'approval-after-unknown': { file: 'runs/toolset/approval.js', find: '=== true ||', put: '=== null ||' },
  'retry-matching': { file: 'runs/session/admission.js', find: 'if (original)', put: 'if (false)' },
};

/** Copies the build into `directory`, takes one safeguard out of the copy, and returns its main file. */
export function buildWithout(name: string, main: string, directory: string) {
  const patch = safeguards[name];
  if (!patch)
    throw new Error(`There is no safeguard named ${name}. Name one of: ${Object.keys(safeguards).join(', ')}.`);
  cpSync(dirname(main), join(directory, 'dist'), { recursive: true });
  cpSync(join(dirname(main), '../package.json'), join(directory, 'package.json'));
  symlinkSync(fileURLToPath(new URL('../../node_modules', import.meta.url)), join(directory, 'node_modules'));

  const file = join(directory, 'dist', patch.file);
  const parts = readFileSync(file, 'utf8').split(patch.find);
  if (parts.length !== 2) {
    throw new Error(`${patch.file} holds "${patch.find}" ${parts.length - 1} times, not once. Update safeguards.ts.`);
  }
  writeFileSync(file, parts.join(patch.put));
  return join(directory, 'dist', basename(main));
}
