import { execFile, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { loadSettings } from '../src/config/settings.js';
import { errorCodes } from '../src/core/errors.js';
import { lookUp, useShop } from './api/shop.js';
import { startGateway, temporaryDirectory } from './support/gateway.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const read = (path: string) => readFileSync(join(root, path), 'utf8').replaceAll('\r\n', '\n');
const manual = readdirSync(join(root, 'docs'), { recursive: true, encoding: 'utf8' }).filter((name) =>
  name.endsWith('.md'),
);
const pages = [
  'README.md',
  'README.zh-CN.md',
  'CHANGELOG.md',
  'CONTRIBUTING.md',
  'SECURITY.md',
  ...manual.map((name) => `docs/${name}`),
];

const fence = /^( *)```(\w*)\n(.*?)^\1```$/gms;
const blocksOf = (page: string) =>
  [...read(page).matchAll(fence)].map(([, , language, code]) => ({ language, code: code! }));
const proseOf = (page: string) => read(page).replace(fence, '');

function anchorsOf(page: string) {
  const headings = [...proseOf(page).matchAll(/^#+ (.+)$/gm)].map(([, heading]) => heading!.toLowerCase());
  return headings.map((heading) => heading.replace(/[^\p{L}\p{N} _-]/gu, '').replaceAll(' ', '-'));
}

/** A value for each variable that a configuration needs. Nothing is ever sent to the address. */
function standIns(yaml: string) {
  const names = [...yaml.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => name!);
  const valueOf = (name: string) =>
    /URL$/.test(name) ? 'http://127.0.0.1/v1' : `stand-in-for-${name}-0123456789abcdef`;
  return Object.fromEntries([...names, 'OPENAI_BASE_URL', 'OPENAI_MODEL'].map((name) => [name, valueOf(name)]));
}

describe.each(pages)('%s', (page) => {
  it('has only relative links that resolve', () => {
    const links = [...proseOf(page).matchAll(/\]\((?!\w+:)([^)\s]+)\)/g)].map(([, link]) => link!);
    const broken = links.filter((link) => {
      const [path, anchor] = link.split('#');
      const target = path ? join(dirname(page), path) : page;
      return (
        !existsSync(join(root, target)) || (anchor && target.endsWith('.md') && !anchorsOf(target).includes(anchor))
      );
    });
    expect(broken).toEqual([]);
  });

  const blocks = existsSync(join(root, page)) ? blocksOf(page) : [];
  for (const [index, { code }] of blocks
    .filter(({ language, code }) => language === 'yaml' && /^ *agents:/m.test(code))
    .entries()) {
    it(`has a configuration ${index + 1} that loads`, async () => {
      const directory = temporaryDirectory();
      const source = { config: join(directory.path, 'gateway.yaml'), env: standIns(code) };
      writeFileSync(source.config, code);
      try {
        expect(Object.keys(loadSettings(source).file.agents)).not.toEqual([]);
        // Starting checks names, schemas and conditions too, but would look for the files and servers that these keys name.
        if (!/\b(module|\w+_file|openapi|mcp|a2a|nacos|auth|knowledge):/.test(code))
          await (await startGateway(source)).close();
      } finally {
        directory.remove();
      }
    });
  }
});

describe('the API manual', () => {
  const shop = useShop();
  const page = 'docs/api.md';

  it('lists every error with its code', () => {
    const rows = [...read(page).matchAll(/^\| (\d{5}) +\| `(\w+)`/gm)].map(([, code, name]) => [name, Number(code)]);
    expect(rows.sort()).toEqual(Object.entries(errorCodes).sort());
  });

  it('lists every route, and every field of a query and a run', async () => {
    const { paths, components } = (await shop.gateway.get('/openapi.json')).body;
    const routes = Object.entries<object>(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
    );
    const fields = ['QueryRequest', 'Run', 'Message'].flatMap((name) =>
      Object.keys(components.schemas[name].properties),
    );
    expect([...routes, ...fields].filter((name) => !proseOf(page).includes(`\`${name}\``))).toEqual([]);
  });

  const hasCurl = spawnSync('sh', ['-c', 'curl --version']).status === 0;
  if (!hasCurl) process.stderr.write("curl is not on the PATH, so the manual's examples are not run.\n");

  (hasCurl || process.env.CI ? it : it.skip)('has curl examples that get the replies it shows', async () => {
    const vary = /^(\w+_at|run_id|trace_id|\w+_tokens)$/;
    const steady = (json: string) => JSON.parse(json, (key, value) => (vary.test(key) ? typeof value : value));
    const blocks = blocksOf(page);
    shop.script(({ messages }) => (messages.at(-1).role === 'user' ? lookUp() : 'It has shipped.'));
    let examples = 0;

    for (const [index, { language, code }] of blocks.entries()) {
      if (language !== 'sh') continue;
      expect(new Set(code.match(/\w+:\/\/[^/\s]+/g))).toEqual(new Set(['http://localhost:8080']));
      const command = code.replaceAll('http://localhost:8080', shop.gateway.url);
      const { stdout } = await promisify(execFile)('sh', ['-ec', command], {
        env: { PATH: process.env.PATH, NO_PROXY: '*' },
      });
      const shown = blocks[index + 1];
      if (shown?.language === 'json') expect(steady(stdout)).toEqual(steady(shown.code));
      else expect(stdout).toContain('{"code":0,');
      examples++;
    }
    expect(examples).toBeGreaterThan(3);
  });
});

it('shows only code in the library manual that the library tests run', () => {
  const squash = (code: string) =>
    code
      .replace(/^import .*$/gm, '')
      .replace(/\s+/g, ' ')
      .trim();
  const tested = squash(read('test/library.spec.ts'));
  const examples = blocksOf('docs/library.md').filter(({ language }) => language === 'ts');
  expect(examples.length).toBeGreaterThan(1);
  expect(examples.filter(({ code }) => !tested.includes(squash(code)))).toEqual([]);
});
