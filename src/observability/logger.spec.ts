import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { transformSync } from '@swc/core';
import { createLogger } from './logger.js';
import { nestLogger } from './nest-logger.js';

function capture(level = 'info') {
  const lines: any[] = [];
  return { lines, logger: createLogger(level, { write: (line) => lines.push(JSON.parse(line)) }) };
}

describe('createLogger', () => {
  it('logs an error with its causes and none of their other properties', () => {
    const { lines, logger } = capture();
    const refused = new AggregateError([Object.assign(new Error('refused'), { body: 'secret' })]);
    const cause = Object.assign(new TypeError('inner', { cause: refused }), { headers: { authorization: 'secret' } });
    logger.error({ err: new Error('outer', { cause }) }, 'failed');
    logger.error({ err: { prompt: 'secret' } }, 'failed');

    expect(lines[0]).toMatchObject({ level: 'error', msg: 'failed' });
    expect(lines[0].err).toMatchObject({
      type: 'Error',
      message: 'outer',
      stack: expect.stringContaining('logger.spec'),
      cause: { type: 'TypeError', message: 'inner', cause: { errors: [{ message: 'refused' }] } },
    });
    expect(JSON.stringify(lines)).not.toContain('secret');
  });

  it('ends a chain of causes that loops', () => {
    const { lines, logger } = capture();
    const err = new Error('loop');
    err.cause = err;
    logger.error({ err }, 'failed');
    expect(JSON.stringify(lines).match(/"message":"loop"/g)).toHaveLength(9);
  });
});

describe('nestLogger', () => {
  it('keeps route mapping at debug, and errors under err', () => {
    const { lines, logger } = capture();
    const nest = nestLogger(logger);
    nest.log('Mapped {/agents, GET} route', 'RouterExplorer');
    nest.log('Hello', 'OrderService');
    nest.error('Broke', 'Error: Broke\n    at somewhere', 'OrderService');
    nest.error(new RangeError('Too far'), undefined, 'ExceptionHandler');

    expect(lines).toMatchObject([
      { level: 'info', msg: 'Hello', context: 'OrderService' },
      { level: 'error', context: 'OrderService', err: { stack: expect.stringContaining('somewhere') } },
      { level: 'error', context: 'ExceptionHandler', err: { type: 'RangeError', message: 'Too far' } },
    ]);
    expect(lines[0]).not.toHaveProperty('err');
  });
});

describe('standard output', () => {
  const source = readFileSync(new URL('log-output.ts', import.meta.url), 'utf8');
  const { code } = transformSync(source, { jsc: { target: 'es2022', parser: { syntax: 'typescript' } } });

  /** Runs a script in a process of its own, where `log(count)` writes numbered lines of 1 KB. */
  function run(script: string) {
    const setUp = `const output = new LogOutput(process.stdout.fd);
      const log = (count) => { for (let n = 0; n < count; n++) output.write(JSON.stringify({ n, pad: 'é'.repeat(500) }) + '\\n'); };`;
    const child = spawn(process.execPath, ['--input-type=module', '--eval', `${code}\n${setUp}\n${script}`]);
    return { child, exited: once(child, 'exit') };
  }
  const parse = (output: string) => output.match(/.+/g)!.map((line) => JSON.parse(line));

  it.each(['', 'process.exit(0)', 'throw new Error("crash")', 'Promise.reject(new Error("crash"))'])(
    'loses no line when the process ends with %p',
    async (ending) => {
      const { child } = run(`log(1000); ${ending}`);
      expect(parse(await text(child.stdout)).map(({ n }) => n)).toEqual([...Array(1000).keys()]);
    },
  );

  it('goes on when the pipe is closed', async () => {
    const { child, exited } = run('process.stdin.resume().on("end", () => log(1000));');
    child.stdout.destroy();
    child.stdin.end();
    expect(await exited).toEqual([0, null]);
  });

  // Node writes to pipes synchronously on Windows.
  const stalled = process.platform === 'win32' ? it.skip : it;

  stalled('drops and counts lines past its backlog while nothing reads', async () => {
    const { child } = run('log(20_000); console.error("logged"); process.stdin.resume();');
    await once(child.stderr, 'data');
    child.stdin.end();
    const lines = parse(await text(child.stdout));
    const { dropped } = lines.pop();
    expect(dropped).toBeGreaterThan(10_000);
    expect(lines.length + dropped).toBe(20_000);
  });

  stalled('exits although nothing reads', async () => {
    const { child, exited } = run('log(5000);');
    expect(await exited).toEqual([0, null]);
    child.stdout.destroy();
  });
});
