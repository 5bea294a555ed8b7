import 'reflect-metadata';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Injectable, Scope } from '@nestjs/common';
import { DiscoveryModule, DiscoveryService } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { z } from 'zod';
import { loadSettings } from '../config/settings.js';
import { defineTool } from '../tools/define-tool.js';
import { Agent, ModelProvider } from './decorators.js';
import { discover } from './discovery.js';
import { AgentRegistry } from './registry.js';

const directory = mkdtempSync(join(tmpdir(), 'agents-'));
afterAll(() => rmSync(directory, { recursive: true }));

const models = { names: ['main', 'spare'], get: (name): any => (models.names.includes(name) ? { name } : undefined) };
const tool = (name) => defineTool({ name, description: 'd', input: z.object({}), run: () => 1 });
const inCode = (name, fields = {}) => ({
  name,
  className: 'Support',
  definition: { instructions: 'Help.', ...fields },
});

function load(yaml?: string, discovered = [], warn = () => undefined) {
  const config = yaml === undefined ? undefined : join(directory, 'gateway.yaml');
  if (config) writeFileSync(config, yaml);
  const settings = loadSettings({ env: {}, config: config ?? {}, requireModel: false });
  return AgentRegistry.load({ ...settings, hasFile: !!config }, discovered, models, { warn } as any);
}

describe('the registry', () => {
  it('has an assistant only without a file and without classes', async () => {
    expect((await load()).list()).toMatchObject([{ name: 'assistant', model: { name: 'main' }, tools: [] }]);
    expect((await load(undefined, [inCode('own')])).list()).toMatchObject([{ name: 'own' }]);
    await expect(load('')).rejects.toThrow('There is no agent');
  });

  it('lists the file first, and defaults to the first agent that is not internal', async () => {
    const yaml =
      'agents:\n  b: { instructions: i, internal: true }\n  9: { instructions: i }\n  1: { instructions: i }';
    const registry = await load(yaml, [inCode('a')]);
    expect(registry.list().map(({ name }) => name)).toEqual(['b', '9', '1', 'a']);
    expect([registry.find()?.name, registry.find('b')?.name, registry.find('constructor')]).toEqual([
      '9',
      'b',
      undefined,
    ]);
    expect(registry.find()).toMatchObject({
      askUser: false,
      onToolErrors: 'fail',
      limits: { maxSteps: 10, timeoutMs: 60_000, maxToolErrors: 3, maxToolResultBytes: 1_048_576 },
    });
  });

  it('builds the same agent from YAML and from a class, each with tools of the other', async () => {
    writeFileSync(join(directory, 'prompt.md'), Buffer.from('\uFEFFHelp.\r\n${KEPT}\r\n', 'utf16le'));
    const registry = await load(
      `tools:
  remote: { description: d, http: { url: 'http://localhost/' } }
agents:
  one: { instructions_file: prompt.md, description: D, model: spare, tools: [remote, local, ask_user], max_steps: 2,
    timeout: 5s, max_output_tokens: 3, max_tokens: 4, max_cost: 0.5, max_tool_errors: 6, max_tool_result_bytes: 7,
    fallback_reply: Busy., internal: true, on_tool_errors: ask_user }`,
      [
        inCode('two', {
          ...{ instructions: 'Help.\n${KEPT}', description: 'D', model: 'spare', tools: ['remote', tool('local')] },
          ...{ maxSteps: 2, timeout: '5s', maxOutputTokens: 3, maxTokens: 4, maxCost: 0.5, maxToolErrors: 6 },
          ...{ maxToolResultBytes: 7, fallbackReply: 'Busy.', internal: true, askUser: true, onToolErrors: 'ask_user' },
        }),
      ],
    );
    expect(registry.find('one')).toEqual({ ...registry.find('two'), name: 'one', checkCaller: expect.any(Function) });
    expect(registry.find('one')).toMatchObject({
      tools: [{ name: 'remote' }, { name: 'local' }],
      limits: { maxSteps: 2, timeoutMs: 5000, maxOutputTokens: 3, maxTokens: 4, maxCost: 0.5, maxToolErrors: 6 },
    });
    await registry.close();
  });

  it('reports every dangling name and faulty class at once', async () => {
    const yaml = `models:
  main: { base_url: 'http://localhost/v1', model: m, fallback: [spar] }
tools:
  refund: { description: d, module: ./absent.mjs }
agents:
  one:
    model: mian
    instructions_file: absent.md
    tools:
      - refund
      - refnud
  two: { instructions: i, max_cost: 1 }`;
    const classes = [inCode('two', { maxSteps: 0 }), inCode('a b', { tools: [tool('x'), tool('x'), undefined] })];
    const { message } = await load(yaml, classes).catch((error) => error);
    expect(message.split('\n').slice(1)).toEqual(
      [
        /:2: models.main.fallback\[0\]: .*"spare"\?/,
        /:4: tools.refund.module: .*does not exist/,
        /:12: agents.two: The class Support has the same name/,
        /Support.maxSteps: /,
        /@Agent\(\) of Support: A name has/,
        /:12: agents.two.max_cost: .*no price/,
        /:8: agents.one.instructions_file: .*does not exist/,
        /:7: agents.one.model: There is no model "mian"/,
        /:11: agents.one.tools\[1\]: .*"refund"\?/,
        /Support.tools\[1\]: Two different tools/,
        /Support.tools\[2\]: Give a tool/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });
});

describe('discovery', () => {
  @Injectable()
  class Orders {
    readonly policy = 'Be kind.';
  }

  @Agent('support')
  class Support {
    constructor(private readonly orders: Orders) {}
    get instructions() {
      return this.orders.policy;
    }
  }

  @ModelProvider()
  class Echo {
    name = 'echo';
    contextWindow = 100;
    generate() {}
  }

  async function find(providers, change = (builder) => builder) {
    const module = await change(Test.createTestingModule({ imports: [DiscoveryModule], providers })).compile();
    return discover(module.get(DiscoveryService));
  }

  it('finds agents with their injections, and models, once each', async () => {
    const { agents, models } = await find([Orders, Support, Echo, { provide: 'alias', useExisting: Support }]);
    expect(agents).toMatchObject([{ name: 'support', className: 'Support' }]);
    expect(agents[0].definition.instructions).toBe('Be kind.');
    expect(models).toMatchObject([{ name: 'echo' }]);
  });

  it('follows overrides', async () => {
    const { agents, models } = await find([Orders, Support, Echo], (builder) =>
      builder
        .overrideProvider(Support)
        .useValue({ instructions: 'Fake.' })
        .overrideProvider(Echo)
        .useFactory({ factory: () => ({ name: 'fake', contextWindow: 1, generate() {} }) }),
    );
    expect(agents).toMatchObject([{ name: 'support', definition: { instructions: 'Fake.' } }]);
    expect(models).toMatchObject([{ name: 'fake' }]);
  });

  it('names the class that is request-scoped, a duplicate or no model', async () => {
    @Agent('support')
    class Twin {}
    @Agent('scoped')
    @Injectable({ scope: Scope.REQUEST })
    class Scoped {}
    @ModelProvider()
    class Hollow {}

    const perRequest = { provide: Orders, useClass: Orders, scope: Scope.REQUEST };
    await expect(find([perRequest, Support])).rejects.toThrow('Support: It is transient or request-scoped');
    await expect(find([Scoped])).rejects.toThrow('Scoped: It is transient or request-scoped');
    await expect(find([Orders, Support, Twin])).rejects.toThrow(
      'Twin: The agent "support" is already provided by Support',
    );
    await expect(find([Hollow])).rejects.toThrow('Hollow: A @ModelProvider() needs');
  });
});
