import { execFile, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const inRepository = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** Debian keeps nginx in /usr/sbin, which only root has on its path. */
export const programEnv = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` };

/** These JVMs are short-lived, so the optimising compiler would only cost time. */
export const quickJvm = '-XX:TieredStopAtLevel=1';

/** Skips a suite whose programs are missing, except under CI, where it fails. */
export function describeWith(programs: string[], name: string, suite: () => void) {
  const missing = programs.filter(
    (program) => spawnSync('sh', ['-c', `command -v ${program}`], { env: programEnv }).status,
  );
  if (missing.length === 0) describe(name, suite);
  else if (!process.env.CI) describe.skip(`${name} (needs ${missing.join(', ')})`, suite);
  else test(name, () => Promise.reject(new Error(`Install ${missing.join(', ')}.`)));
}

/** Rejects with what the program printed. */
export async function execute(program: string, args: string[], cwd: string, env: object = {}) {
  try {
    await promisify(execFile)(program, args, { cwd, env: { ...programEnv, ...env }, maxBuffer: 64 << 20 });
  } catch (error: any) {
    throw new Error(`${error.message}\n${error.stdout.slice(-20_000)}`, { cause: error });
  }
}

/** Builds a module afresh, and resolves to the test classes that ran and the class path that they had. */
export async function maven(module: string, args: string[], env: object = {}) {
  const directory = inRepository(module);
  rmSync(join(directory, 'target'), { recursive: true, force: true });
  const options = ['--batch-mode', '--quiet', `-DargLine=${quickJvm} -Dfile.encoding=UTF-8`];
  await execute('mvn', [...options, ...args], directory, {
    MAVEN_OPTS: `${process.env.MAVEN_OPTS ?? ''} ${quickJvm}`,
    ...env,
  });
  const reports = (readdirSync(join(directory, 'target'), { recursive: true }) as string[])
    .filter((path) => /TEST-.*\.xml$/.test(path))
    .map((path) => readFileSync(join(directory, 'target', path), 'utf8'));
  const ran = /<testsuite [^>]*name="[\w.]*\.(\w+)"[^>]* tests="[1-9]\d*" errors="0" skipped="0" failures="0"/;
  return {
    passed: reports.flatMap((report) => ran.exec(report)?.[1] ?? []).sort(),
    classPath: /name="surefire.test.class.path" value="([^"]+)"/.exec(reports[0] ?? '')?.[1] ?? '',
  };
}

/** For a program that has to be told its port. */
export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as { port: number };
  await once(server.close(), 'close');
  return port;
}

/** The fenced blocks of one language in a Markdown file. */
export function codeBlocks(path: string, language: string) {
  const blocks = readFileSync(inRepository(path), 'utf8').matchAll(/^```(\w*)\n(.*?)^```$/gms);
  return [...blocks].filter((block) => block[1] === language).map((block) => block[2]!);
}

/** The caller's latest words, and the results of the tools that have run since. */
export function latestTurn({ messages }: any): { words: string; results: string[] } {
  const start = messages.findLastIndex(({ role }: any) => role === 'user');
  const results = messages.slice(start).filter(({ role }: any) => role === 'tool');
  return { words: messages[start].content, results: results.map(({ content }: any) => content) };
}
