import { getEventListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { BadGatewayException, BadRequestException, NotFoundException } from '@nestjs/common';
import fc from 'fast-check';
import { z } from 'zod';
import { ToolError } from '../core/tool.js';
import { defineTool } from './define-tool.js';
import { executeTool } from './execute.js';

const context: any = { tenant: 'acme', sessionId: 's' };

function execute(run, { signal = new AbortController().signal, maxResultBytes = 1000, ...options }: any = {}) {
  const tool = defineTool({ name: 't', description: 'd', input: z.object({}), run, ...options });
  return executeTool(tool, {}, context, { signal, maxResultBytes });
}

const throwing = (error) => () => {
  throw error;
};
const coded = (fields) => Object.assign(new Error('hunter2'), fields);
const never = () => new Promise(() => undefined);

describe('results', () => {
  it.each([
    ['text', 'text'],
    [{ id: 9007199254740993n }, '{"id":9007199254740993}'],
    [0, '0'],
    [false, 'false'],
    [undefined, 'The tool succeeded and returned nothing.'],
    [' ', 'The tool succeeded and returned nothing.'],
  ])('become text (%#)', async (value, text) => expect(await execute(() => value)).toEqual({ status: 'ok', text }));

  it('are cut between characters, with a notice', () =>
    fc.assert(
      fc.asyncProperty(fc.string({ unit: 'binary' }), fc.integer({ min: 1, max: 30 }), async (tail, maxResultBytes) => {
        const value = `a${tail}`;
        const [kept, notice] = (await execute(() => value, { maxResultBytes })).text.split('\n[Cut here');
        expect(value.startsWith(kept) && kept.isWellFormed()).toBe(true);
        expect(Buffer.byteLength(kept)).toBeLessThanOrEqual(maxResultBytes);
        expect(notice !== undefined).toBe(Buffer.byteLength(value) > maxResultBytes);
      }),
      { seed: 1 },
    ));

  it('do not turn a finished write into an error when they cannot be written', async () => {
    const loop: any = {};
    loop.loop = loop;
    expect(await execute(() => loop)).toMatchObject({ status: 'ok', cause: expect.anything() });
  });
});

describe('failures', () => {
  it.each([
    [new ToolError('No such order'), 'No such order'],
    [coded({ name: 'ToolError', message: 'Pickup timed out' }), 'Pickup timed out'],
    [coded({ expose: true, message: 'Shown' }), 'Shown'],
    [new NotFoundException('No such order'), 'No such order'],
    [new BadRequestException(['a is short', 'b is long']), 'a is short; b is long'],
  ])('that are meant for the model reach it, and not the log (%#)', async (error, text) =>
    expect(await execute(throwing(error))).toEqual({ status: 'error', text }),
  );

  it.each([
    ['error', new Error('hunter2')],
    ['error', 'hunter2'],
    ['error', coded({ response: { status: 409 } })],
    ['error', new TypeError('fetch failed', { cause: coded({ code: 'ECONNREFUSED' }) })],
    ['error', coded({ code: 'ETIMEDOUT', errors: [coded({ code: 'ETIMEDOUT', syscall: 'connect' })] })],
    ['error', new BadGatewayException('hunter2', { cause: coded({ code: 'ENOTFOUND' }) })],
    ['unknown', new TypeError('fetch failed', { cause: coded({ code: 'UND_ERR_SOCKET' }) })],
    ['unknown', coded({ code: 'ECONNRESET' })],
    ['unknown', coded({ response: { status: 503 } })],
    ['unknown', new BadGatewayException('hunter2')],
    ['unknown', new Error('hunter2: HTTP 502')],
    ['unknown', new SyntaxError('hunter2')],
    ['unknown', new DOMException('hunter2', 'TimeoutError')],
  ])('of a write are %s, with the cause kept from the model (%#)', async (status, error) => {
    const outcome = await execute(throwing(error));
    expect(outcome).toMatchObject({ status, cause: error });
    expect(outcome.text).not.toContain('hunter2');
    expect(outcome.text.includes('may have taken effect')).toBe(status === 'unknown');
    expect((await execute(throwing(error), { effect: 'read' })).status).toBe('error');
  });

  it('are unknown when the tool says so', async () => {
    const outcome = await execute(throwing(new ToolError('The bank is silent', { outcomeUnknown: true })));
    expect(outcome).toMatchObject({ status: 'unknown', text: expect.stringContaining('The bank is silent') });
  });
});

describe('time-outs', () => {
  it('hold for code that ignores its signal', async () => {
    expect((await execute(never, { timeout: '5ms' })).status).toBe('unknown');
    expect(await execute(never, { timeout: '5ms', effect: 'read' })).toMatchObject({
      status: 'error',
      text: 'The tool did not finish within 0.005s.',
    });
  });

  it('leave a write unknown whatever it makes of the abort', async () => {
    const rejecting = (_args, { signal }) => sleep(60_000, 0, { signal }).catch(throwing(new ToolError('Failed')));
    const returning = (_args, { signal }) => sleep(60_000, 0, { signal }).catch(() => 'failed');
    for (const run of [rejecting, returning]) expect((await execute(run, { timeout: '5ms' })).status).toBe('unknown');
  });
});

describe('a run that stops', () => {
  it.each(['read', 'idempotent'])('aborts a %s tool', async (effect) => {
    const run = new AbortController();
    let own: AbortSignal;
    const outcome = execute((_args, { signal }) => ((own = signal), never()), { effect, signal: run.signal });
    run.abort('stopped');
    await expect(outcome).rejects.toBe('stopped');
    expect(own.reason).toBe('stopped');
  });

  it('lets a write finish', async () => {
    const run = new AbortController();
    const outcome = execute((_args, { signal }) => sleep(5, 'done', { signal }), { signal: run.signal });
    run.abort();
    expect(await outcome).toEqual({ status: 'ok', text: 'done' });
  });

  it('keeps no listeners', async () => {
    const { signal } = new AbortController();
    for (const run of [() => 1, throwing(1), never]) await execute(run, { effect: 'read', timeout: '5ms', signal });
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });
});
