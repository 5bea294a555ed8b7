import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { AgentGatewayModule } from '../src/index.js';
import { createLogger } from '../src/observability/index.js';
import { startGateway, temporaryDirectory } from './support/gateway.js';
import { startUpstream } from './support/upstream.js';

const cleanUps: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

async function configWith(sections = {}) {
  const upstream = await startUpstream(() => 'Noted, password: swordfish');
  cleanUps.push(upstream.close);
  const models = { main: { base_url: upstream.url, model: 'scripted' } };
  return { models, agents: { helper: { instructions: 'Help.' } }, ...sections };
}

async function standalone(sections?: object, env?: Record<string, string>) {
  const gateway = await startGateway({ config: await configWith(sections), env });
  cleanUps.push(gateway.close);
  return gateway;
}

async function hosted(adapter: FastifyAdapter | ExpressAdapter) {
  const directory = temporaryDirectory();
  const options = { config: await configWith(), env: { DATA_DIR: directory.path }, logger: createLogger('silent') };
  const module = await Test.createTestingModule({
    imports: [AgentGatewayModule.forRoot({ ...options, managementRoutes: true })],
  }).compile();
  const app = module.createNestApplication(adapter, { logger: false, forceCloseConnections: true });
  cleanUps.push(directory.remove, () => app.close());
  await app.setGlobalPrefix('studio/v1').listen(0, '127.0.0.1');
  return { url: `${await app.getUrl()}/studio/v1` };
}

describe.each([
  ['on its own, to a caller without credentials', () => standalone({}, { GATEWAY_API_KEY: 'k'.repeat(32) })],
  ["under a Fastify host's prefix", () => hosted(new FastifyAdapter({ routerOptions: { ignoreTrailingSlash: true } }))],
  ["under an Express host's prefix", () => hosted(new ExpressAdapter())],
])('Studio served %s', (_name, start) => {
  it('gives every deep link a page whose files load and can be cached for good', async () => {
    const { url } = await start();
    for (const path of ['', '/', '/runs?status=a/', '/runs/', '/runs/1', '/knowledge/studio/a%2Fb']) {
      const page = await fetch(`${url}/studio${path}`);
      expect([path, page.status, page.headers.get('cache-control')]).toEqual([path, 200, 'no-cache']);
      expect(page.headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'self';/);
      expect(page.headers.get('content-security-policy')).not.toMatch(/unsafe|http|\*|data:/);

      const links = [...(await page.text()).matchAll(/(?:src|href)="([^"]+)"/g)].map(([, link]) => link!);
      const types = new Set<string>();
      for (const link of links) {
        const file = await fetch(new URL(link, page.url));
        expect([path, link, file.headers.get('cache-control')]).toEqual([
          path,
          link,
          'public, max-age=31536000, immutable',
        ]);
        types.add((await file.blob()).type.split(';')[0]!);
      }
      expect([...types].sort()).toEqual(['image/svg+xml', 'text/css', 'text/javascript']);
    }
  });

  it('has no files but its own', async () => {
    const { url } = await start();
    for (const name of ['gone.js', '..%2F..%2Fmain.js', ''])
      expect((await fetch(`${url}/studio/assets/${name}`)).status).toBe(404);
  });
});

it('answers 404 when Studio is switched off', async () => {
  const gateway = await standalone({ studio: false });
  for (const path of ['/studio', '/studio/runs/1']) expect((await gateway.get(path)).status).toBe(404);
});

it('masks lists of runs and messages only when asked, and leaves their ids usable', async () => {
  const gateway = await standalone();
  await gateway.query({ session_id: 'tel:555', content: 'My phone: 13800138000' });
  for (const path of ['/runs', '/sessions/tel:555/messages']) {
    expect((await gateway.get(path)).text).toContain('swordfish');
    const { text } = await gateway.get(`${path}?masked=true`);
    expect(text).toContain('password: ***');
    expect(text).not.toMatch(/swordfish|13800138000/);
  }
  const [run] = (await gateway.get('/runs?masked=true')).data.items;
  const [session] = (await gateway.get('/sessions')).data.items;
  const timeline = (await gateway.get(`/runs/${run.run_id}/timeline`)).data;
  for (const { session_id } of [run, session, timeline.run]) expect(session_id).toBe('tel:555');
});
