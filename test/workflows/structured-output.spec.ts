import { streamedText } from '../support/client.js';
import { calls, inTurn, json, outage, refusalOf, setUp } from './harness.js';

const schema = {
  type: 'object',
  properties: { risk: { enum: ['low', 'high'] } },
  required: ['risk'],
  additionalProperties: false,
};
const low = json({ risk: 'low' });
const shaped = (more: object = {}) => ({ a: { output_schema: schema, ...more } });

describe('structured output', () => {
  it("is asked for by the agent, or by a request in the agent's place", async () => {
    const { ask, requests } = await setUp({ agents: shaped(), parts: { a: inTurn(low, '{"n":1}') } });
    expect((await ask()).data).toMatchObject({ content: low, structured: { risk: 'low' } });
    expect((await ask('Count.', { output_schema: { required: ['n'] } })).data.structured).toEqual({ n: 1 });
    expect(requests('a')[0].messages[0].content).toContain(json(schema));
    expect(requests('a')[1].messages[0].content).not.toContain('risk');
  });

  it.each([
    ['generic', [], false],
    ['openai', ['lookup'], true],
    ['vllm', [], true],
    ['vllm', ['lookup'], false],
  ])('on %s with the tools %j uses the native mode: %s', async (dialect, tools, native) => {
    const { ask, requests } = await setUp({ agents: shaped({ tools }), parts: { a: low }, model: { dialect } });
    expect((await ask()).data.structured).toEqual({ risk: 'low' });
    expect(requests('a')[0].response_format?.json_schema.schema).toEqual(native ? schema : undefined);
  });

  it.each([
    `\`\`\`json\n${low}\n\`\`\``,
    `Here it is:\r\n\`\`\`JSON\r\n${low}\r\n\`\`\`\r\nAnything else?`,
    `\ufeff${low}\n`,
  ])('is taken out of %j, in the stream too', async (answer) => {
    const { gateway } = await setUp({ agents: shaped(), parts: { a: answer } });
    const events = await (await gateway.stream('/agent/stream', { content: 'Go.' })).done;
    expect(events.at(-1)!.data.data).toMatchObject({ content: low, structured: { risk: 'low' } });
    expect(streamedText(events)).toBe(low);
  });

  it('is asked for again with the errors, which neither the caller nor a later turn sees', async () => {
    const a = inTurn(calls(['lookup']), '{"risk":"none","why":1}', 'It is low.', outage, low);
    const { gateway, ask, inputs, requests, ledger } = await setUp({ agents: shaped(), parts: { a } });
    expect((await ask()).status).toBe(503);
    expect((await ask()).data).toMatchObject({ structured: { risk: 'low' }, usage: { input_tokens: 40 } });
    expect(inputs('a')[2]).toMatch(/additional properties \(why\).*\/risk must be .*one of/);
    expect([inputs('a')[4], ledger()]).toEqual([expect.stringContaining('It is not valid JSON.'), ['lookup']]);
    await ask('Again.');
    expect(json(requests('a').at(-1)) + (await gateway.get('/sessions/s/messages')).text).not.toContain('It is low.');
  });

  it('is asked for again with the whole question, when the window is full of earlier turns', async () => {
    const { ask, requests } = await setUp({
      agents: shaped({ memory: 'trim', tools: [] }),
      parts: { a: inTurn(low, low, 'It is low.', low) },
      model: { context_window: 4000 },
    });
    for (const number of [1, 2, 3]) await ask(`${'clause '.repeat(700)}End of contract ${number}.`);
    expect(requests('a').at(-1).messages.at(-1).content).toContain('cannot be used');
    expect(json(requests('a').at(-1))).toContain('End of contract 3.');
  });

  it('fails for good after output_retries', async () => {
    const { ask, upstream } = await setUp({ agents: shaped({ output_retries: 1 }), parts: { a: '[]' } });
    const { body } = await ask();
    expect(body).toMatchObject({ error: 'invalid_output', data: { structured: null, content: null } });
    expect([body.message, upstream.requests.length]).toEqual([expect.stringContaining('in 2 tries'), 2]);
  });

  it.each([
    [{ text: '{"risk":"lo', finish: 'length' }, 'output_limit'],
    [{ text: low, finish: 'length' }, 'output_limit'],
    [{ text: '{"risk":"low"' }, 'invalid_output'],
  ])('is never made of the cut-off %j', async (a, error) => {
    const { body } = await (await setUp({ agents: shaped(), parts: { a } })).ask();
    expect([body.error, body.data.structured]).toEqual([error, null]);
  });

  it('keeps and compares every digit of a long integer', async () => {
    const { ask, gateway } = await setUp({
      parts: { a: inTurn('{"id":9007199254740992}', '{"id":9007199254740993}') },
    });
    const { data } = await ask('Go.', { output_schema: { properties: { id: { const: 9007199254740993n } } } });
    expect((await gateway.get(`/runs/${data.run_id}`)).text).toContain('"structured":{"id":9007199254740993}');
  });

  it("binds a workflow's answer too", async () => {
    const agents = { flow: { reply: ({ input }: any) => input, output_schema: schema } };
    const { ask } = await setUp({ agents });
    expect((await ask(low)).data.structured).toEqual({ risk: 'low' });
    expect((await ask('Low.')).body.error).toBe('invalid_output');
  });
});

describe('a schema', () => {
  it('that cannot be used is refused before the model is asked', async () => {
    const { ask, upstream } = await setUp({ parts: { a: low } });
    const unusable = [
      { type: 'array' },
      { properties: { a: { type: 'text' } } },
      { $ref: '#/$defs/none' },
      { $async: true },
      { spam: 'boolean' },
      { properties: { a: { pattern: '(?=a)' } } },
    ];
    for (const output_schema of unusable)
      expect((await ask('Go.', { output_schema })).body.message).toContain('output_schema is not a usable JSON Schema');
    expect(upstream.requests).toEqual([]);
    expect(await refusalOf({ a: { output_schema: unusable[1] } })).toContain('not a usable JSON Schema');
  });

  it.each([
    [{ type: 'object', requierd: ['risk'] }, '"requierd". Did you mean "required"?'],
    [{ properties: { risks: { items: { enums: ['low'] } } } }, '"enums". Did you mean "enum"?'],
  ])("of an agent's own may not have an unknown keyword, as a request's may: %j", async (output_schema, message) => {
    expect(await refusalOf({ a: { output_schema } })).toContain(message);
    const { ask } = await setUp({ parts: { a: low } });
    expect((await ask('Go.', { output_schema })).status).toBe(200);
  });

  it("of an agent's own may have annotations, any format and any name for a field", async () => {
    const risk = { $anchor: 'risk', type: 'string', format: 'grade', example: 'low', 'x-order': 1 };
    expect(await refusalOf({ a: { output_schema: { properties: { risk }, default: { any: 1 } } } })).toBe(
      'It started.',
    );
  });

  it('may refer to itself', async () => {
    const tree = { properties: { name: { type: 'string' }, parts: { items: { $ref: '#' } } } };
    const { ask, inputs } = await setUp({ parts: { a: inTurn('{"parts":[{"name":1}]}', '{"parts":[{"name":"x"}]}') } });
    expect((await ask('Go.', { output_schema: tree })).data.structured).toEqual({ parts: [{ name: 'x' }] });
    expect(inputs('a')[1]).toContain('/parts/0/name must be string');
  });

  it('cannot hold the gateway with a pattern that backtracks', async () => {
    const { ask } = await setUp({ parts: { a: json({ name: `${'a'.repeat(100)}!` }) } });
    const { body } = await ask('Go.', { output_schema: { properties: { name: { pattern: '^(a+)+$' } } } });
    expect(body.message).toContain('must match pattern');
  });

  it('cannot hold the gateway with references that multiply, or never end', async () => {
    const level = (number: number) => ({ $ref: `#/$defs/${number}` });
    const levels = Array.from({ length: 60 }, (_, number) => ({ allOf: [level(number + 1), level(number + 1)] }));
    const { ask } = await setUp({ parts: { a: low } });
    const multiplying = { ...level(0), $defs: { ...levels, 60: { required: ['risk'] } } };
    expect((await ask('Go.', { output_schema: multiplying })).body.message).toContain('Simplify the schema');
    expect((await ask('Go.', { output_schema: { allOf: [{ $ref: '#' }] } })).body.message).toContain(
      'refers to itself',
    );
    expect((await ask('Go.', { output_schema: schema })).status).toBe(200);
  });
});

describe('model tiers', () => {
  const modelsOf = ({ requests }: any) => requests.map(({ model }: any) => model);
  const tiered = (cheap: any, when?: string, strong: any = json({ risk: 'high' })) =>
    setUp({
      agents: shaped({ escalate: { to: 'strong', when } }),
      parts: {
        a: (input, body) =>
          [body.model === 'main' ? cheap : strong].map((part) => (part.call ? part(input, body) : part))[0],
      },
    });

  it('leave a good answer to the cheap model', async () => {
    const { ask, upstream } = await tiered(low, "output.structured.risk == 'high'");
    expect([(await ask()).data.content, modelsOf(upstream)]).toEqual([low, ['main']]);
  });

  it.each([
    ['an invalid answer', 'Low, I think.', undefined],
    ['a cut-off answer', { text: '{', finish: 'length' }, undefined],
    ['broken arguments', { calls: [{ name: 'refund', arguments: '{"order":' }] }, undefined],
    ['a condition', low, "output.structured.risk == 'low'"],
    ['a condition that errs', low, 'output.structured.risk < 0.5'],
  ])('escalate on %s', async (_why, cheap, when) => {
    const { ask, gateway, upstream } = await tiered(cheap, when);
    const events = await (await gateway.stream('/agent/stream', { session_id: 's', content: 'Go.' })).done;
    expect(events.at(-1)!.data.data).toMatchObject({ structured: { risk: 'high' }, usage: { input_tokens: 20 } });
    expect(streamedText(events)).toBe(json({ risk: 'high' }));
    expect(upstream.requests[1].messages).toEqual(upstream.requests[0].messages);
    await ask('Next.');
    expect(modelsOf(upstream)).toEqual(['main', 'strong', 'main', 'strong']);
  });

  it("keep the cheap model's tool results, and stay escalated through a retry", async () => {
    const { ask, upstream, ledger } = await tiered(
      inTurn(calls(['refund']), 'Oops.'),
      undefined,
      inTurn(calls(['lookup']), outage, low),
    );
    expect([(await ask()).status, (await ask()).status]).toEqual([503, 200]);
    expect([modelsOf(upstream).join(), ledger()]).toEqual(['main,main,strong,strong,strong', ['refund', 'lookup']]);
  });
});
