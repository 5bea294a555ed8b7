import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';

/** `describe` where the programs are on the PATH. Elsewhere the tests are skipped, or in CI fail. */
export function describeWith(...programs: string[]) {
  const missing = programs.filter((program) => spawnSync('sh', ['-c', 'command -v "$0"', program]).status !== 0);
  if (missing.length === 0) return describe;
  if (process.env.CI) throw new Error(`${missing.join(', ')} is not on the PATH, and in CI no test may be skipped.`);
  process.stderr.write(`${missing.join(', ')} is not on the PATH, so its tests are skipped.\n`);
  return describe.skip;
}

export function startProgram(program: string, args: string[]) {
  const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'] });
  const exited = once(child, 'exit');
  let output = '';
  for (const pipe of [child.stdout, child.stderr]) pipe.on('data', (text) => (output += text));
  return { output: () => output, close: async () => void (child.kill('SIGKILL'), await exited) };
}
