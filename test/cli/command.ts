import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { Client, until } from '../support/client.js';
import { builtMain, temporaryDirectory } from '../support/gateway.js';

const cleanUps: (() => unknown)[] = [];

afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

/** Closes it when the test ends. */
export function closing<Resource extends { close(): unknown }>(resource: Resource) {
  cleanUps.push(() => resource.close());
  return resource;
}

/** A directory with these files, in which the built command runs. An object is written as JSON, which is YAML too. */
export function project(files: Record<string, string | object> = {}) {
  const directory = temporaryDirectory();
  cleanUps.push(directory.remove);
  const path = (name = '') => join(directory.path, name);
  const read = (name: string) => readFileSync(path(name), 'utf8');

  function write(name: string, content: string | object) {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), typeof content === 'string' ? content : JSON.stringify(content, null, 2));
  }

  function start(args: string[], env: object = {}) {
    const child = spawn(process.execPath, [builtMain, ...args], { cwd: path(), env: { ...env } });
    const output = { stdout: '', stderr: '' };
    child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
    const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
    cleanUps.push(() => (child.kill('SIGKILL'), ended));
    return { child, ended };
  }

  function run(args: string[], { env, input }: { env?: object; input?: string } = {}) {
    const { child, ended } = start(args, env);
    child.stdin.on('error', () => undefined).end(input);
    return ended;
  }

  async function serve(env: object = {}) {
    const { child, ended } = start(['serve'], { PORT: '0', ...env });
    const logs: any[] = [];
    createInterface(child.stdout).on('line', (line) => logs.push(JSON.parse(line)));
    const logged = (pattern: RegExp, count = 1) => until(() => logs.filter(({ msg }) => pattern.test(msg))[count - 1]);
    await until(() => child.exitCode !== null || logs.some(({ msg }) => msg === 'listening'));
    if (child.exitCode !== null) throw new Error((await ended).stderr);
    return Object.assign(new Client((await logged(/^listening$/)).url), { child, ended, logs, logged });
  }

  for (const [name, content] of Object.entries(files)) write(name, content);
  return { path, read, write, run, serve };
}

export const modelAt = (url: string, more: object = {}) => ({ base_url: url, model: 'stand-in', retries: 0, ...more });

export const ordersDocument = (more: object = {}) => ({
  openapi: '3.0.3',
  info: { title: 'Orders', version: '1' },
  paths: {
    '/orders': { get: { operationId: 'listOrders', summary: 'List orders' } },
    '/refunds': { post: { operationId: 'refundOrder', summary: 'Refund an order' } },
    ...more,
  },
});
