import { z } from 'zod';
import { defineTool } from './define-tool.js';

const caller: any = { tenant: 'acme', sessionId: 's', userId: 'ann' };
const define = (options) =>
  defineTool({ name: 't', description: 'd', input: z.object({}), run: (args) => args, ...options });

describe('defineTool', () => {
  it('is a write of 30 seconds without approval unless told', () => {
    const tool = define({});
    expect(tool).toMatchObject({ effect: 'write', timeoutMs: 30_000, parameters: { type: 'object' } });
    expect(tool.needsApproval({}, caller)).toBe(false);
  });

  it('stores JSON, and hands the function defaults and transforms', async () => {
    const tool = define({
      input: z.object({ day: z.string().transform((day) => new Date(day)), n: z.number().default(2) }),
    });
    const args = tool.prepare('{"day":"2030-01-02"}', caller);
    expect(args).toEqual({ day: '2030-01-02' });
    expect(await tool.run(args, caller)).toEqual({ day: new Date('2030-01-02'), n: 2 });
  });

  it.each([
    ['{"n":"1"}', 'n Invalid input'],
    ['{"n":1,"admin":true}', 'admin'],
    ['{"n":-1}', 'negative'],
    ['{"n":9007199254740993}', 'received bigint'],
    ['{"n":', 'not valid JSON'],
    ['[]', 'JSON object'],
    [`{"n":${'['.repeat(99)}${']'.repeat(99)}}`, 'nested'],
  ])('tells the model what is wrong with its arguments (%#)', (text, message) => {
    const tool = define({ input: z.object({ n: z.number() }).refine(({ n }) => n >= 0, 'negative') });
    expect(() => tool.prepare(text, caller)).toThrow(message);
  });

  it('gives z.bigint() integers of any length', async () => {
    const tool = define({ input: z.object({ ids: z.array(z.bigint()) }) });
    expect(tool.parameters).toMatchObject({ properties: { ids: { items: { type: 'integer' } } } });
    expect(await tool.run(tool.prepare('{"ids":[7,9007199254740993]}', caller), caller)).toEqual({
      ids: [7n, 9007199254740993n],
    });
  });

  it('needs approval unless the function says false', () => {
    const needs = (approval) =>
      define({ input: z.object({ n: z.number() }), approval }).needsApproval({ n: 5 }, caller);
    expect(needs(({ n }, { userId }) => n > 9 || userId !== 'ann')).toBe(false);
    expect([({ n }) => n > 1, ({ absent }) => absent.n, async () => false].map(needs)).toEqual([true, true, true]);
  });

  it.each([
    [{ name: 'orders.list' }, 'A name has'],
    [{ name: 'ask_user' }, 'built in'],
    [{ timeout: '10' }, 'with its unit'],
    [{ aproval: true }, 'Did you mean "approval"'],
    [{ input: z.string() }, 'z.object'],
    [{ input: z.object({ day: z.date() }) }, 'Date cannot be represented'],
  ])('refuses a faulty definition (%#)', (options, message) => expect(() => define(options)).toThrow(message));
});
