import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { requireRole } from '../../src/access/principal.js';
import type { Client } from '../support/client.js';
import { stores } from '../support/stores.js';
import { as, bigRefund, closeAll, everyRole, jwt, startShop, token } from './harness.js';

afterEach(closeAll);

const rolesByRoute: Record<string, string[]> = {
  'POST /agent/query': ['invoke'],
  'POST /agent/stream': ['invoke'],
  'POST /agent/runs': ['invoke'],
  'GET /agents': everyRole,
  'GET /agents/workflows': ['admin'],
  'GET /agents/workflows/parts': ['admin'],
  'POST /agents/workflows/check': ['admin'],
  'GET /runs': ['invoke', 'admin'],
  'GET /runs/:id': ['invoke', 'admin'],
  'GET /runs/:id/events': ['invoke', 'admin'],
  'POST /runs/:id/cancel': ['invoke', 'admin'],
  'GET /sessions/:id/messages': ['invoke', 'admin'],
  'GET /sessions/:id/state': ['invoke', 'admin'],
  'DELETE /sessions/:id': ['invoke', 'admin'],
  'GET /user-data/:user_id/memories': ['invoke', 'admin'],
  'DELETE /user-data/:user_id/memories/:id': ['invoke', 'admin'],
  'DELETE /user-data/:user_id': ['invoke', 'admin'],
  'GET /approvals': ['approve'],
  'GET /approvals/:id': ['approve'],
  'POST /approvals/:id': ['approve'],
  'GET /audit': ['admin'],
  'GET /metrics': ['admin'],
  'POST /evaluations': ['admin'],
  'GET /evaluations': ['admin'],
  'GET /evaluations/:id': ['admin'],
  'GET /evaluations/:id/cases': ['admin'],
  'GET /evaluations/:id/compare/:baseline_id': ['admin'],
  'POST /evaluations/:id/cancel': ['admin'],
  'DELETE /evaluations/:id': ['admin'],
  'POST /runs/:id/rerun': ['admin'],
  'GET /knowledge': ['invoke', 'admin'],
  'POST /knowledge/:name/search': ['invoke', 'admin'],
  'POST /knowledge/:name/documents': ['admin'],
  'GET /knowledge/:name/documents': ['admin'],
  'PUT /knowledge/:name/documents/:id': ['admin'],
  'GET /knowledge/:name/documents/:id': ['admin'],
  'DELETE /knowledge/:name/documents/:id': ['admin'],
  'POST /knowledge/:name/delete': ['admin'],
  'POST /knowledge/:name/reembed': ['admin'],
  'POST /knowledge/:name/sync': ['admin'],
  'GET /knowledge/:name/sync': ['admin'],
  'GET /insights/me': everyRole,
  'GET /insights/overview': ['admin'],
  'GET /runs/:id/timeline': ['admin'],
  'GET /sessions': ['admin'],
  'GET /sessions/:id/context': ['admin'],
  'GET /insights/logs': ['admin'],
  'GET /runs/:id/attachments/:attachment_id': ['invoke', 'admin'],
  'POST /v1/chat/completions': ['invoke'],
  'GET /v1/models': everyRole,
  'GET /v1/models/:id': everyRole,
  'POST /mcp': ['invoke'],
  'GET /mcp': ['invoke'],
  'DELETE /mcp': ['invoke'],
  'POST /a2a': everyRole,
  'POST /a2a/:agent': everyRole,
};
// A2A clients read the card to learn how to authenticate. Without credentials it names no agent.
const openRoutes =
  /^GET \/(health\/(live|ready)$|openapi\.json$|docs|studio|(a2a\/:agent\/)?\.well-known\/agent-card\.json$)/;
const operatorRoutes = [
  'GET /runs/:id/timeline',
  'GET /runs/:id/attachments/:attachment_id',
  'POST /runs/:id/rerun',
  'GET /sessions/:id/context',
  'GET /sessions/:id/messages?masked=true',
];
const operatorLists = ['/runs?masked=true', '/sessions'];
const ssoAdmin = token({ sub: 'bob', roles: ['invoke', 'admin'] });

describe('roles', () => {
  it('guard every route that the server has, except health, documentation and the agent card', async () => {
    const routes: string[] = [];
    const listen = ({ fastify }: any) =>
      fastify.addHook('onRoute', ({ method, url }: any) =>
        routes.push(...[method].flat().map((one) => `${one} ${url}`)),
      );
    subscribe('fastify.initialization', listen);
    const keys = everyRole.map((role) => ({ key: role, roles: [role] }));
    const shop = await startShop({ config: { auth: { keys, jwt } } });
    unsubscribe('fastify.initialization', listen);

    const admitted: Record<string, string[]> = {};
    for (const route of routes.filter((one) => !openRoutes.test(one.replace('HEAD', 'GET')))) {
      const [method, path] = route.replace(/:\w+/g, 'x').split(' ');
      const statusFor = async ({ url, headers }: Client) => (await fetch(url + path, { method, headers })).status;
      expect([route, await statusFor(shop)]).toEqual([route, 401]);
      expect([route, await statusFor(as(shop, token({ roles: [] })))]).toEqual([route, 403]);
      const statuses = await Promise.all(everyRole.map((role) => statusFor(as(shop, role))));
      if (method !== 'HEAD') admitted[route] = everyRole.filter((_role, index) => statuses[index] !== 403);
    }
    expect(admitted).toEqual(rolesByRoute);
  });

  it('refuse everyone where none is declared', () => {
    expect(() => requireRole({ tenant: 'acme', roles: ['invoke', 'approve', 'admin'] }, [])).toThrow('nobody');
  });
});

describe.each(stores)('on the $name store', (store) => {
  const keys = [
    { key: 'acme', tenant: 'acme', roles: everyRole },
    { key: 'globex', tenant: 'globex', roles: everyRole },
    { key: 'payroll', tenant: 'acme', roles: everyRole, agents: ['payroll'] },
  ];
  const start = async () => startShop({ config: { auth: { keys, jwt } }, env: await store.env() });
  const question = { session_id: 'one', content: bigRefund };
  const keyed = { headers: { 'idempotency-key': 'same' } };

  it.each([
    ['another tenant with the same user', 'globex', 'alice', true],
    ['another tenant without a user', 'globex', undefined, true],
    ["another tenant's JWT", token({ tenant: 'globex', roles: everyRole }), undefined, true],
    ['a key for another agent', 'payroll', 'alice', true],
    ['another user', 'acme', 'bob', false],
    ["another user's JWT", ssoAdmin, undefined, false],
  ])("%s finds none of a user's ids", async (_who, credentials, user, approvalsToo) => {
    const shop = await start();
    const alice = as(shop, 'acme', 'alice');
    const stranger = as(shop, credentials, user);
    const { run_id, pending } = (await alice.query(question)).data;
    const ids: Record<string, string> = { runs: run_id, sessions: 'one', approvals: pending[0].id };

    const routes = [...Object.keys(rolesByRoute), ...operatorRoutes].filter(
      (one) =>
        /(runs|sessions|approvals)\/:id/.test(one) && !(credentials === ssoAdmin && operatorRoutes.includes(one)),
    );
    for (const route of new Set(routes)) {
      const [method, path] = route.split(' ');
      const kind = path.split('/')[1];
      if (kind === 'approvals' && !approvalsToo) continue;
      const body = route === 'POST /approvals/:id' ? { decision: 'approve' } : undefined;
      const { headers } = await stranger.call(method, path.replace(':id', ids[kind]), body);
      expect([route, headers['x-error']]).toEqual([route, `${kind.slice(0, -1)}_not_found`]);
    }
    const lists = ['/runs', '/runs?session_id=one', ...(credentials === ssoAdmin ? [] : operatorLists)];
    for (const list of [...lists, ...(approvalsToo ? ['/approvals'] : [])]) {
      expect((await stranger.get(list)).data.items).toEqual([]);
    }
    await stranger.query({ session_id: 'one', content: 'hi', supersede: true });
    expect((await alice.get(`/runs/${run_id}`)).data.status).toBe('waiting');
    expect(shop.received).toEqual([]);
  });

  it("an admin whose JWT fixes a user follows another's trace id, masked", async () => {
    const shop = await start();
    const attachments = [{ type: 'file', name: 'note.txt', data: btoa('A note.') }];
    const asked = { session_id: 'one', content: 'lookup {"phone":"13800138000"}', attachments };
    const { run_id, trace_id } = (await as(shop, 'acme', 'tel:555').query(asked)).data;
    const [admin, user] = [as(shop, ssoAdmin), as(shop, token({ sub: 'bob' }))];
    const read = async (method: string, path: string) => {
      const { status, data } = await admin.call(method, path);
      expect([path, status, JSON.stringify(data).includes('13800138000')]).toEqual([path, 200, false]);
      return data;
    };
    const run = { run_id, user_id: 'tel:555' };

    expect((await read('GET', `/runs?masked=true&trace_id=${trace_id}`)).items).toMatchObject([run]);
    expect((await read('GET', '/sessions?user_id=tel:555')).items).toMatchObject([run]);
    expect((await read('GET', '/sessions?user_id=carol')).items).toEqual([]);
    expect((await read('GET', `/runs/${run_id}/timeline`)).run).toMatchObject(run);
    expect((await read('POST', `/runs/${run_id}/rerun`)).original).toMatchObject(run);
    await read('GET', '/sessions/one/context');
    const [{ url }] = (await read('GET', '/sessions/one/messages?masked=true')).items[0].attachments;
    expect(await (await fetch(shop.url + url, { headers: admin.headers })).text()).toBe('A note.');

    expect((await admin.call('POST', `/runs/${run_id}/rerun?live_reads=true`)).status).toBe(404);
    expect((await user.get('/runs?masked=true')).data.items).toEqual([]);
    for (const path of [url, '/sessions/one/messages?masked=true']) expect((await user.get(path)).status).toBe(404);
  });

  it('tenants with the same session id, user and Idempotency-Key get runs of their own', async () => {
    const shop = await start();
    const ask = async (key: string) => (await as(shop, key, 'alice').query(question, keyed)).data.run_id;
    expect(new Set([await ask('acme'), await ask('globex'), await ask('acme')]).size).toBe(2);
  });

  it("an approver decides for the whole tenant, under the named user's name", async () => {
    const shop = await start();
    const [{ id }] = (await as(shop, 'acme', 'alice').query(question)).data.pending;
    const boss = as(shop, 'acme', 'boss');
    expect((await boss.get('/approvals')).data.items).toMatchObject([{ id }]);
    expect((await boss.post(`/approvals/${id}`, { decision: 'approve' })).status).toBe(200);
    expect((await boss.get(`/approvals/${id}`)).data.decided_by).toBe('boss');
  });

  it('a key lists, defaults to and asks only its own agents', async () => {
    const payroll = as(await start(), 'payroll');
    expect((await payroll.get('/agents')).data.items).toMatchObject([{ name: 'payroll', default: true }]);
    expect((await payroll.query({ content: 'hi' })).data.agent).toBe('payroll');
    for (const path of ['/agent/query', '/agent/stream', '/agent/runs']) {
      for (const agent of ['orders', 'hidden', 'absent']) {
        expect((await payroll.post(path, { content: 'hi', agent })).status).toBe(403);
      }
    }
  });

  it("a session closes to a key once another agent has spoken in it, but the key's own runs stay", async () => {
    const shop = await start();
    const payroll = as(shop, 'payroll');
    const { run_id } = (await payroll.query({ session_id: 'one', content: 'hi' }, keyed)).data;
    await as(shop, 'acme').query({ session_id: 'one', content: 'a private matter' });
    expect((await payroll.get('/sessions/one/messages')).status).toBe(404);
    expect((await payroll.query({ session_id: 'one', content: 'What was said?' })).status).toBe(404);
    expect((await payroll.query({ session_id: 'one', content: 'hi' }, keyed)).data.run_id).toBe(run_id);
    expect((await payroll.get('/runs')).data.items).toMatchObject([{ run_id }]);
  });
});
