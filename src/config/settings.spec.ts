import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { Webhook } from 'standardwebhooks';
import { assertServable, loadDotEnv, loadSettings } from './settings.js';

const openAi = { OPENAI_BASE_URL: 'http://localhost:11434/v1', OPENAI_MODEL: 'qwen3' };
const home = process.cwd();
let directory: string;

beforeEach(() => process.chdir((directory = mkdtempSync(join(tmpdir(), 'settings-')))));
afterEach(() => {
  process.chdir(home);
  rmSync(directory, { recursive: true });
});

function load(yaml?: string | Buffer, env = {}) {
  if (yaml !== undefined) writeFileSync('gateway.yaml', yaml);
  return loadSettings({ env: { ...openAi, ...env } });
}

function failure(yaml?: string | Buffer, env = {}): string {
  try {
    load(yaml, env);
  } catch (error: any) {
    expect(error.name).toBe('ConfigurationError');
    return error.message;
  }
  throw new Error('The settings were accepted');
}

describe('the environment', () => {
  it('has defaults, also for empty variables', () => {
    expect(load(undefined, { PORT: '', REDIS_URL: ' ', GATEWAY_API_KEY: '', GATEWAY_CONFIG: '' })).toMatchObject({
      host: '127.0.0.1',
      port: 8080,
      keepAliveMs: 65_000,
      shutdownTimeoutMs: 25_000,
      logLevel: 'info',
      apiKey: undefined,
      store: { kind: 'embedded', directory: join(process.cwd(), 'data') },
      telemetry: { otlp: false },
      hasFile: false,
      file: {
        models: { default: { model: 'qwen3', base_url: 'http://localhost:11434/v1' } },
        sessions: { ttl: 86_400_000, lease: 15_000 },
        approvals: { ttl: 86_400_000 },
        background: { concurrency: 16, max_queued: 10_000, max_wait: 3_600_000 },
      },
    });
  });

  it('takes values as people type them', () => {
    const env = { PORT: '0', LOG_LEVEL: 'WARN', ALLOWED_HOSTS: 'Gateway.local:8080, dev', GATEWAY_API_KEY: 'k\n' };
    expect(load(undefined, { ...env, REDIS_URL: 'redis://r', REDIS_WAIT_REPLICAS: '0' })).toMatchObject({
      port: 0,
      logLevel: 'warn',
      apiKey: 'k',
      allowedHosts: ['gateway.local', 'dev'],
      store: { kind: 'redis', url: 'redis://r', waitReplicas: 0 },
    });
  });

  it.each([
    [{ PORT: 'eighty' }, 'PORT: Write a port number'],
    [{ SHUTDOWN_TIMEOUT: '25' }, 'SHUTDOWN_TIMEOUT: Write a duration with its unit'],
    [{ KUBERNETES_SERVICE_HOST: 'cluster' }, 'STORE=embedded'],
    [{ STORE: 'redis' }, 'REDIS_URL: STORE=redis needs an address'],
    [{ STORE: 'embedded', REDIS_URL: 'redis://r' }, 'contradicts'],
    [{ GATEWAY_CONFIG: 'other.yaml' }, 'other.yaml does not exist'],
    [{ OPENAI_MODEL: '' }, 'Set OPENAI_MODEL'],
    [{ OPENAI_BASE_URL: '' }, 'No model is configured'],
    [{ OPENAI_BASE_URL: 'localhost' }, 'OPENAI_BASE_URL: Write'],
  ])('refuses %j', (env, message) => expect(failure(undefined, env)).toContain(message));

  it('allows the embedded store under Kubernetes when asked, and no model when code brings one', () => {
    const env = { KUBERNETES_SERVICE_HOST: 'cluster', STORE: 'embedded' };
    expect(loadSettings({ env, requireModel: false })).toMatchObject({
      store: { kind: 'embedded' },
      file: { models: {} },
    });
  });

  it.each([
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'http://localhost:4318' }, true],
    [{ OTEL_TRACES_EXPORTER: 'console' }, true],
    [{ OTEL_TRACES_EXPORTER: 'none' }, false],
    [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'http://localhost:4318', OTEL_SDK_DISABLED: 'TRUE' }, false],
  ])('exports telemetry for %j: %s', (env, enabled) => expect(load(undefined, env).telemetry.otlp).toBe(enabled));

  it('serves beyond loopback only with credentials', () => {
    for (const HOST of ['localhost', '127.0.0.2', '::1', '[::1]']) assertServable(load(undefined, { HOST }));
    for (const HOST of ['0.0.0.0', '::', '127.0.0.1.example.com']) {
      expect(() => assertServable(load(undefined, { HOST }))).toThrow('GATEWAY_API_KEY');
      assertServable(load(undefined, { HOST, GATEWAY_API_KEY: 'key' }));
    }
  });
});

describe('gateway.yaml', () => {
  it('reports every mistake at once, with its line and fix', () => {
    const message = failure(
      [
        'agents:',
        '  a:',
        '    instructions: ${PROMPT}',
        '    maxSteps: 3',
        '    timeout: 30',
        'sesions: {}',
        'agents2: 1',
        'agents2: 2',
      ].join('\n'),
      { PORT: '-1' },
    );
    expect(message).toContain('PORT: Write a port number');
    expect(message).toContain('gateway.yaml:3: agents.a.instructions: The variable PROMPT is not set');
    expect(message).toContain('gateway.yaml:4: agents.a.maxSteps: Unknown key. Did you mean "max_steps"?');
    expect(message).toContain('gateway.yaml:5: agents.a.timeout: Write a duration');
    expect(message).toContain('gateway.yaml:6: sesions: Unknown key. Did you mean "sessions"?');
    expect(message).toContain('gateway.yaml:8: This key appears twice');
  });

  it.each([
    'models:\n  m: { api_key:hunter2, model: m }',
    'models:\n  m:\n    api_key: *hunter2',
    'models:\n  m:\n    api_key: !hunter2',
    'models:\n  m:\n    api_key: |hunter2',
    'models:\n  m:\n    api_key: "hunter2',
    'models:\n  m:\n    api_key: ${KEY:hunter2}',
    'models:\n  m: { base_url: "http://me:hunter2@host", model: m }',
    'webhooks:\n  - { url: hunter2, secret: "whsec_hunter2!" }',
  ])('names the line and not the secret in %j', (yaml) => {
    expect(failure(yaml)).toMatch(/gateway\.yaml:[23]/);
    expect(failure(yaml)).not.toContain('hunter2');
  });

  it.each([
    ['agents:\n\ta: 1', ':2: YAML does not allow tabs'],
    ['models:\n  m: { model: ${M} }', 'needs quotes'],
    ['tools: &loop\n  a: *loop', 'contains itself'],
    ['agents:\n  a:\n    model:\u00a0m\n    instructions: i', ':3: This line has a no-break'],
    ['```yaml\nagents: {}\n```', ':1: This line is Markdown'],
    ['- a', 'Write a mapping'],
    ['agents:\n  a:', 'agents.a: This has no value'],
    ['agents:\n  a: { description: b }', 'either "instructions" or "instructions_file"'],
    ['tools:\n  ask_user: { description: d, module: m }', 'ask_user is built in'],
    ['tools:\n  a.b: { description: d, module: m }', 'A name has 1 to 64'],
    ['tools:\n  a: { description: d }', 'either "http" or "module"'],
    ['tools:\n  a:\n    description: d\n    module: m\n    approval: !args.safe', ':5: A value that starts with "!"'],
  ])('refuses %j', (yaml, message) => expect(failure(yaml)).toContain(message));

  it("takes a variable's value as text, whatever it holds", () => {
    const config = { agents: { a: { instructions: '<${VALUE}> $${KEPT} ${NONE:-b:c} $5' } } };
    fc.assert(
      fc.property(fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('${OTHER}', '$&', 'a: b\n#')), (value) => {
        const { file } = loadSettings({ env: { VALUE: `x${value}` }, config, requireModel: false });
        expect(file.agents.a.instructions).toBe(`<x${value}> \${KEPT} b:c $5`);
      }),
      { seed: 1 },
    );
  });

  it('keeps the order of names that look like numbers, merges anchors, and allows empty sections', () => {
    const { file } = load(
      'tools:\nagents:\n  b: &b { instructions: i, max_steps: "${N}" }\n  2024: { <<: *b }\n  007: *b',
      { N: '4' },
    );
    expect(Object.entries(file.agents).map(([name, agent]) => [name, agent.max_steps])).toEqual([
      ['b', 4],
      ['2024', 4],
      ['007', 4],
    ]);
  });

  it('reads the same from Windows as from a clean file, and refuses a legacy encoding', () => {
    const yaml = 'agents:\n  a:\n    instructions: |\n      café\n      退款\n';
    const windows = `\uFEFF${yaml.replaceAll('\n', '\r\n')}`;
    for (const bytes of [
      Buffer.from(windows),
      Buffer.from(windows, 'utf16le'),
      Buffer.from(windows, 'utf16le').swap16(),
    ]) {
      expect(load(bytes).file.agents.a.instructions).toBe('café\n退款');
    }
    expect(failure(Buffer.from(yaml, 'latin1'))).toContain('gateway.yaml:4: This is not UTF-8');
  });

  it('does not overlook gateway.yml', () => {
    writeFileSync('gateway.yml', '');
    expect(failure()).toContain('Rename it to gateway.yaml');
  });

  it('takes a webhook secret as base64 or as its own bytes', () => {
    const hooks = ['plain text', `whsec_${btoa('plain text')}`].map((secret) => ({ url: 'http://localhost/', secret }));
    const sign = (webhook: Webhook) => webhook.sign('id', new Date(0), '{}');
    const { webhooks } = loadSettings({ env: openAi, config: { webhooks: hooks } }).file;
    const expected = sign(new Webhook('plain text', { format: 'raw' }));
    expect(webhooks.map(({ secret }) => sign(new Webhook(secret)))).toEqual([expected, expected]);
    expect(webhooks[0].events).toHaveLength(4);
  });
});

describe('.env', () => {
  it.each(['utf8', 'utf16le'] as const)('is read as %s with a mark, under the real environment', (encoding) => {
    writeFileSync('.env', Buffer.from("\uFEFFA=é # note\r\nexport B='x#y'\r\nC=file\r\nD= # none\r\n", encoding));
    const env = { C: 'real' };
    loadDotEnv('.env', env);
    expect(env).toEqual({ A: 'é', B: 'x#y', C: 'real', D: '' });
  });

  it('refuses to cut a password at "#"', () => {
    writeFileSync('.env', 'A=1\nKEY=abc#def\n');
    expect(() => loadDotEnv('.env', {})).toThrow('.env:2: A "#" is ambiguous');
  });

  it('names a line that sets nothing, and knows a value of several lines', () => {
    writeFileSync('.env', 'PEM="one\ntwo#\nthree" # note\nset REDIS_URL=redis://r\n');
    expect(() => loadDotEnv('.env', {})).toThrow(/a problem:\n.*\.env:4: Write NAME=value/);
  });

  it('may be absent or a directory', () => {
    const env = {};
    loadDotEnv('.env', env);
    mkdirSync('.env');
    loadDotEnv('.env', env);
    expect(env).toEqual({});
  });
});
