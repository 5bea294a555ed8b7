import { readdirSync, statSync } from 'node:fs';
import { Ajv } from 'ajv';
import fc from 'fast-check';
import { parse } from 'yaml';
import { gatewayYaml } from '../../src/cli/init/templates.js';
import { expandVariables } from '../../src/config/variables.js';
import { startBackend } from '../support/backend.js';
import { startUpstream } from '../support/upstream.js';
import { closing, ordersDocument, project } from './command.js';

const keyIn = (text: string) => /^GATEWAY_API_KEY=([0-9a-f]{64})$/m.exec(text)![1];

describe('init', () => {
  it('leads from an OpenAPI address to a secured agent that calls the service', async () => {
    const service = closing(await startBackend(({ path }) => ({ body: path === '/docs' ? ordersDocument() : [7] })));
    const upstream = closing(
      await startUpstream(({ messages }) =>
        messages.at(-1).role === 'tool' ? `Orders: ${messages.at(-1).content}` : { calls: [{ name: 'listOrders' }] },
      ),
    );
    const { run, read, write, serve } = project();
    expect((await run(['init', '--openapi', `${service.url}/docs`])).stdout).toContain('1 of 2 are enabled');
    expect(read('gateway.yaml')).toContain('# - refundOrder # POST /refunds: Refund an order');
    write('.env', read('.env').replace('MODEL=', 'MODEL=stand-in').replace('BASE_URL=', `BASE_URL=${upstream.url}`));

    const gateway = await serve();
    expect((await gateway.get('/agents')).status).toBe(401);
    const chat = await run(['chat'], { env: { PORT: new URL(gateway.url).port }, input: 'My orders?\n' });
    expect(chat).toMatchObject({ code: 0, stdout: 'Orders: [7]\n' });
    expect(upstream.requests[0].tools.map((tool: any) => tool.function.name)).toEqual(['listOrders']);
  });

  it('writes a private, fresh key, and a file that fits the schema beside it', async () => {
    const { run, read, path } = project();
    expect((await run(['init', 'my gateway'])).stdout).toMatch(/1\. cd '.*my gateway'/);
    await run(['init']);
    expect(keyIn(read('.env'))).not.toBe(keyIn(read('my gateway/.env')));
    expect(statSync(path('.env')).mode & 0o777).toBe(0o600);
    const [, schema] = /\$schema=(.*)/.exec(read('gateway.yaml'))!;
    expect(new Ajv({ strict: false }).validate(JSON.parse(read(schema!)), parse(read('gateway.yaml')))).toBe(true);
    expect((await run(['check'])).stderr).toContain('Set OPENAI_MODEL');
  });

  it('writes examples that work once their comment signs are removed', async () => {
    const { run } = project({ 'gateway.yaml': gatewayYaml().replace(/^# (?=models:|tools:| )/gm, '') });
    const { stdout } = await run(['check'], { env: { OPENAI_API_KEY: 'key', OPENAI_MODEL: 'model' } });
    expect(stdout).toMatch(/^ok .*\nwarn .*get_order/);
  });

  it('overwrites nothing, and adds to .gitignore once', async () => {
    const { run, read } = project({ '.env': 'mine', 'gateway.yaml': 'mine', '.gitignore': '.env\r\ntarget' });
    await run(['init']);
    expect((await run(['init'])).stdout).toContain('Kept gateway.yaml');
    expect(['.env', 'gateway.yaml', '.gitignore'].map(read)).toEqual(['mine', 'mine', '.env\r\ntarget\r\n/data/\r\n']);
  });

  it.each([
    ['repeated and missing ids', { '/a': { get: { operationId: 'listOrders' } }, '/b': { get: {} } }, '3 of 4'],
    ['a broken read', { '/a': { get: { parameters: [{ $ref: '#/nowhere' }] } } }, '1 of 3'],
    ['no read', { '/orders': {} }, '0 of 1'],
  ])('starts from a file with %s', async (_name, paths, count) => {
    const { run } = project({ 'api.json': ordersDocument(paths) });
    const { stdout } = await run(['init', 'new', '--openapi', 'api.json']);
    expect(stdout).toContain(count);
    expect(stdout).toContain('set base_url');
    const env = { GATEWAY_CONFIG: 'new/gateway.yaml', OPENAI_API_KEY: 'key', OPENAI_MODEL: 'model' };
    expect(await run(['check'], { env })).toMatchObject({ code: 0, stderr: '' });
  });

  it('writes nothing when the document cannot be read', async () => {
    const service = closing(await startBackend(() => ({ status: 401 })));
    const { run, path } = project();
    const { code, stderr } = await run(['init', '--openapi', `${service.url}/docs?token=hunter2`]);
    expect(code).toBe(1);
    expect(stderr).toContain('answered 401');
    expect(stderr).toContain('/v3/api-docs');
    expect(stderr).not.toContain('hunter2');
    expect((await run(['init', '--openapi', 'localhost:8090/docs'])).stderr).toContain('start with http://');
    expect(readdirSync(path())).toEqual([]);
  });

  it("keeps a document's text as text", () => {
    const awkward = fc.constantFrom(
      '\n',
      '\r',
      '\u0085',
      '\u2028',
      '\ufffd',
      '${A}',
      '$',
      ' #',
      ': ',
      '"',
      'true',
      '1',
    );
    const text = fc.string({ unit: fc.oneof(awkward, fc.string({ unit: 'binary', maxLength: 2 })), minLength: 1 });
    const choice = fc.record({ key: text, remark: text, enabled: fc.boolean() });
    const property = fc.property(fc.array(choice), (choices) => {
      const yaml = gatewayYaml({ openapi: 'api.json', needsAddress: false, choices });
      const { tools }: any = expandVariables(parse(yaml), {}, (_path, message) => expect(message).toBeUndefined());
      expect(tools.service.operations ?? []).toEqual(choices.filter((one) => one.enabled).map(({ key }) => key));
      expect(yaml).not.toContain('\ufffd');
    });
    fc.assert(property, { seed: 1 });
  });
});
