import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Ajv } from 'ajv';
import { parse } from 'yaml';
import { z } from 'zod';
import { descriptions } from '../../src/cli/schema/descriptions.js';
import { schemaText } from '../../src/cli/schema/json-schema.js';
import { builtMain } from '../support/gateway.js';
import { project } from './command.js';

const compile = (text: string) => new Ajv({ strict: false, validateFormats: false }).compile(JSON.parse(text));
const validate = compile(schemaText());
const errorsIn = (data: unknown) => (validate(data) ? [] : validate.errors);

const examples = readdirSync('docs')
  .filter((name) => name.endsWith('.md'))
  .flatMap((name) =>
    [...readFileSync(join('docs', name), 'utf8').matchAll(/^```yaml\n(.*?)^```/gms)]
      .filter(([, text]) => /^agents:/m.test(text!))
      .map(([, text], index) => [`${name}, example ${index + 1}`, parse(text!, { merge: true })] as const),
  );

function withVariables(data: any): unknown {
  if (Array.isArray(data)) return data.map(withVariables);
  if (typeof data !== 'object' || data === null) return data === null ? null : '${NAME}';
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, withVariables(value)]));
}

describe('the JSON Schema of gateway.yaml', () => {
  it("finds the manual's examples", () => expect(examples.length).toBeGreaterThan(3));

  it.each(examples)('takes %s, also with a variable for every value', (_name, data) => {
    expect(errorsIn(data)).toEqual([]);
    expect(errorsIn(withVariables(data))).toEqual([]);
  });

  it.each([
    'models: { a: { base_url: x, model: 4, fallback: b, dialect: deepseek, retries: "2" } }',
    'tools: { a: { description: x, http: { url: x, method: post }, effect: Write } }',
    'auth: { keys: [{ key: x, tenant: 42 }] }',
    'tools:\nwebhooks:',
  ])('takes what start-up takes: %s', (text) => expect(errorsIn(parse(text))).toEqual([]));

  it.each([
    'agent: {}',
    'agents: { a: { instruction: x } }',
    'agents: { a: { instructions: x, max_steps: many } }',
    'agents: { a: { instructions: x, max_steps: 0 } }',
    'agents: { a: { instructions: x, timeout: 30 } }',
    'agents: { a b: { instructions: x } }',
    'models: { a: { model: x } }',
    'models: { a: { base_url: x, model: x, breaker: { failure: 3 } } }',
    'tools: { a: { description: x, http: { url: x, method: PSOT } } }',
    'auth: { keys: [{ key: x, roles: [admn] }] }',
  ])('refuses %s', (text) => expect(errorsIn(parse(text))).not.toEqual([]));

  it('leaves out what only code can give', () => {
    const inCode = z.custom((value) => typeof value === 'function');
    const takes = compile(schemaText(z.object({ when: z.union([z.boolean(), inCode, z.function()]) })));
    expect([takes({ when: true }), takes({ when: 3 })]).toEqual([true, false]);
  });

  it('has no description of a key that is gone', () => {
    const text = schemaText();
    expect(Object.entries(descriptions).filter(([, said]) => !text.includes(JSON.stringify(said)))).toEqual([]);
  });

  it('is printed whole by the command, and built into the package', async () => {
    const { stdout } = await project().run(['schema']);
    expect(stdout).toBe(`${schemaText()}\n`);
    expect(readFileSync(join(dirname(builtMain), 'gateway.schema.json'), 'utf8')).toBe(stdout);
  });
});
