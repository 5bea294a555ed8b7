import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { Client, until } from '../support/client.js';
import { temporaryDirectory } from '../support/gateway.js';
import { startUpstream } from '../support/upstream.js';

// These install from the registry without a lock file, as users do.

const root = fileURLToPath(new URL('../..', import.meta.url));
const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const work = temporaryDirectory();
afterAll(work.remove);

const cleanUps: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

const PATH = dirname(process.execPath) + delimiter + process.env.PATH;
/** `npm run` passes on this repository's .npmrc, which users do not have. */
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^npm_(package|config_(engine_strict|local_prefix|save_exact))/.test(name),
);
const env = {
  ...Object.fromEntries(inherited),
  PATH,
  DO_NOT_TRACK: '1',
  SCARF_ANALYTICS: 'false',
  npm_config_audit: 'false',
  npm_config_update_notifier: 'false',
  npm_config_prefer_offline: 'true',
  // Whatever tries to compile fails.
  CC: 'false',
  CXX: 'false',
};

function run(cwd: string, program: string, ...args: string[]) {
  return promisify(execFile)(program, args, { cwd, env, maxBuffer: Infinity }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
}

function folder(name: string, files: Record<string, object> = {}) {
  const path = join(work.path, name);
  mkdirSync(path, { recursive: true });
  for (const [file, content] of Object.entries(files)) writeFileSync(join(path, file), JSON.stringify(content));
  return path;
}

async function start(cwd: string, args: string[], more: object = {}) {
  const child = spawn(process.execPath, args, { cwd, env: { PATH, ...more } });
  const closed = once(child, 'close');
  cleanUps.push(() => (child.kill('SIGKILL'), closed));
  const lines: string[] = [];
  for (const pipe of [child.stdout, child.stderr]) createInterface(pipe).on('line', (line) => lines.push(line));
  const listening = () => lines.find((line) => line.includes('"msg":"listening"'));
  await until(() => child.exitCode !== null || listening(), 120_000);
  if (!listening()) throw new Error(lines.join('\n'));
  return { url: JSON.parse(listening()!).url as string, lines };
}

async function expectStudio(client: Client) {
  const [, script] = /src="([^"]+\.js)"/.exec((await client.get('/studio')).text)!;
  expect((await client.get(`/${script}`)).headers['content-type']).toMatch(/^text\/javascript/);
  expect((await client.get('/insights/overview')).status).toBe(200);
}

async function expectService(cwd: string) {
  const upstream = await startUpstream(() => 'Installed.');
  cleanUps.push(upstream.close);
  // With --no, npx never fetches a package of that name.
  await run(cwd, 'npx', '--no', 'agent-gateway', 'init');
  // A bucket's libraries load on first use. This server has no such bucket.
  const source = { url: 's3://manuals', endpoint: new URL(upstream.url).origin };
  appendFileSync(join(cwd, 'gateway.yaml'), `\nknowledge: ${JSON.stringify({ policies: {}, manuals: { source } })}\n`);
  const model = { PORT: '0', OPENAI_BASE_URL: upstream.url, OPENAI_MODEL: 'scripted' };
  const { url, lines } = await start(cwd, ['node_modules/.bin/agent-gateway', 'serve'], model);
  const [, key] = /^GATEWAY_API_KEY=(.+)$/m.exec(readFileSync(join(cwd, '.env'), 'utf8'))!;
  const client = new Client(url, { authorization: `Bearer ${key}` });

  expect((await client.query({ content: 'Hello?' })).data.content).toBe('Installed.');
  await expectStudio(client);
  expect((await client.get('/docs/swagger-ui-bundle.js')).status).toBe(200);

  // Reading a picture takes the native modules, the reader's process and the language data.
  const body = new FormData();
  body.append('file', new Blob([readFileSync(join(root, 'test/media-processing/invoice.png'))]), 'invoice.png');
  const upload = await fetch(`${url}/knowledge/policies/documents`, { method: 'POST', headers: client.headers, body });
  expect(await upload.json()).toMatchObject({ code: 0 });
  const found = await client.post('/knowledge/policies/search', { query: 'invoice' });
  expect(found.data.items).toMatchObject([{ text: expect.stringMatching(/invoice/i) }]);

  await until(() => lines.some((line) => line.includes('manuals')));
  expect(lines.filter((line) => !/^\{.*\}$/.test(line))).toEqual([]);
}

describe('the tarball', () => {
  const cwd = folder('from-tarball');
  let packed: { filename: string; files: { path: string }[] };
  let warnings: string;

  beforeAll(async () => {
    // Without its scripts, since a build would take dist/ away from other tests.
    const { stdout } = await run(root, 'npm', 'pack', '--ignore-scripts', '--json', '--pack-destination', work.path);
    [packed] = JSON.parse(stdout);
    warnings = (await run(cwd, 'npm', 'install', '--prefix', '.', join(work.path, packed.filename))).stderr;
  });

  it('holds the build and nothing else', () => {
    const others = packed.files.map(({ path }) => path).filter((path) => !/^dist\/|^README/.test(path));
    expect(others.sort()).toEqual(['LICENSE', 'package.json']);
    expect(packed.files.filter(({ path }) => /\.map$|\.spec\./.test(path))).toEqual([]);
  });

  it('warns of no engine, but on Node 20 for the packages of Nest that the manual names', () => {
    const named = [...warnings.matchAll(/EBADENGINE +package: '(.+)@/g)].map(([, name]) => name!);
    const known = process.version.startsWith('v20.') ? ['file-type', 'cookie', 'content-disposition'] : [];
    expect(named.filter((name) => !known.includes(name))).toEqual([]);
  });

  it('brings no unknown install script, and switches off the one that reports home', () => {
    const { packages } = JSON.parse(readFileSync(join(cwd, 'package-lock.json'), 'utf8'));
    const scripted = Object.keys(packages).filter((path) => packages[path].hasInstallScript);
    const known = /\/(@scarf\/scarf|msgpackr-extract|protobufjs|tesseract\.js)$/;
    expect(scripted.filter((path) => !known.test(path))).toEqual([]);
    const installed = JSON.parse(readFileSync(join(cwd, 'node_modules/agent-gateway/package.json'), 'utf8'));
    expect(installed.scarfSettings).toEqual({ enabled: false });
  });

  it('answers a query, shows Studio and reads an upload', () => expectService(cwd));

  describe('in a Nest application', () => {
    const sources = ['main.mts', 'main.cts'];

    beforeAll(async () => {
      // An older Nest than the gateway is built with, so that a second copy would show.
      const nest = ['common', 'core', 'platform-express'].map((name) => `@nestjs/${name}@12.0.1`);
      const tools = ['typescript', '@types/node'].map((name) => `${name}@${manifest.devDependencies[name]}`);
      await run(cwd, 'npm', 'install', '--save-exact', ...nest, 'zod@4', ...tools);
      for (const name of sources) cpSync(join(root, 'test/opt-in/packaging-host.ts.txt'), join(cwd, name));
      const compilerOptions = {
        module: 'nodenext',
        target: 'ES2023',
        types: ['node'],
        strict: true,
        skipLibCheck: false,
        experimentalDecorators: true,
        emitDecoratorMetadata: true,
      };
      writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: sources }));
      await run(cwd, 'npx', '--no', 'tsc');
    });

    it('shares one copy of Nest and of zod', () => {
      const { packages } = JSON.parse(readFileSync(join(cwd, 'package-lock.json'), 'utf8'));
      for (const name of [...Object.keys(manifest.peerDependencies), 'zod'])
        expect(Object.keys(packages).filter((path) => path.endsWith(`/${name}`))).toEqual([`node_modules/${name}`]);
    });

    it.each(['main.mjs', 'main.cjs'])('compiles with its types and answers, as %s', async (main) => {
      const client = new Client((await start(cwd, [main], { DATA_DIR: folder(main) })).url);
      const { body } = await client.get('/own');
      expect(body.run).toMatchObject({ content: 'It has shipped.', tool_calls: [{ status: 'ok' }] });
      expect(JSON.stringify(body.tools)).toContain('As on the invoice.');
      expect((await client.query({ content: 'Hello?' })).data.content).toBe('Hello.');
      const found = await client.post('/knowledge/faq/search', { query: 'Returns' });
      expect(found.data.items).toMatchObject([{ text: 'Returns' }]);
      await expectStudio(client);
    });
  });
});

describe('a git URL', () => {
  const repository = folder('repository');

  beforeAll(async () => {
    // A repository of the working tree, so that what is not yet committed is tested too.
    const needed = /^(src|studio|package.*\.json|tsconfig.*|nest-cli\.json|\.npmrc|\.gitignore)$/;
    for (const name of readdirSync(root).filter((name) => needed.test(name)))
      cpSync(join(root, name), join(repository, name), { recursive: true });
    const author = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
    for (const args of [['init'], ['add', '.'], [...author, 'commit', '-m', 'All']])
      await run(repository, 'git', ...args);
  });

  it('is not built when a clone installs its own dependencies', async () => {
    await run(repository, 'npm', 'run', 'prepare');
    expect(readdirSync(repository)).not.toContain('dist');
  });

  it("is built on the way, has no engine warning with the manual's overrides, and serves", async () => {
    const [, overrides] = /```json\n([^`]+)```/.exec(readFileSync(join(root, 'docs/installing.md'), 'utf8'))!;
    const cwd = folder('from-git', { 'package.json': JSON.parse(overrides!) });
    await run(cwd, 'npm', 'install', '--engine-strict', `git+${pathToFileURL(repository)}`);
    await expectService(cwd);
  }, 600_000);
});
