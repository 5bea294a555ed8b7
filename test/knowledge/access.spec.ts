import { as, closeAll, everyRole, jwt, token } from '../access/harness.js';
import { add, found, search, start } from './service-harness.js';

afterEach(closeAll);

async function startCompany() {
  const keys = [
    ...['default', 'acme', 'globex'].map((tenant) => ({ key: tenant, name: tenant, tenant, roles: everyRole })),
    { key: 'support', tenant: 'acme', roles: everyRole, agents: ['support'] },
  ];
  const gateway = await start({
    knowledge: { docs: {}, salaries: {}, handbook: { shared: true } },
    agents: { support: { instructions: 'Help.', knowledge: ['docs'] } },
    auth: { keys, jwt: { ...jwt, tenant: 'acme' } },
  });
  await add(as(gateway, 'acme'), { a: 'Apples.' });
  await add(as(gateway, 'acme'), { s: 'Salaries.' }, 'salaries/documents');
  return (credentials: string) => as(gateway, credentials);
}

it("keeps a tenant's documents from every route of another", async () => {
  const who = await startCompany();
  const globex = who('globex');
  expect(await found(globex, 'apples')).toEqual([]);
  expect((await globex.get('/knowledge/docs/documents')).data.items).toEqual([]);
  expect((await globex.get('/knowledge')).data.items[0].documents).toBe(0);
  expect((await globex.get('/knowledge/docs/documents/a')).status).toBe(404);
  expect((await globex.delete('/knowledge/docs/documents/a')).status).toBe(404);
  await add(globex, { a: 'Pears.' });
  expect((await globex.post('/knowledge/docs/delete', { all: true })).data).toEqual({ documents: 1 });
  expect((await search(globex.with({ 'x-tenant-id': 'acme' }), 'apples')).status).toBe(403);
  expect(await found(who('acme'), 'apples')).toEqual(['a']);
});

it('lets every tenant read a shared base, and only its owner change it', async () => {
  const who = await startCompany();
  await add(who('default'), { h: 'Holidays.' }, 'handbook/documents');
  const acme = who('acme');
  for (const { body } of [
    await add(acme, { h: 'None.' }, 'handbook/documents'),
    await acme.delete('/knowledge/handbook/documents/h'),
    await acme.post('/knowledge/handbook/reembed'),
  ]) {
    expect(body).toMatchObject({ error: 'knowledge_read_only', message: expect.stringContaining('"owner: acme"') });
  }
  expect(await found(acme, 'holidays', {}, 'handbook')).toEqual(['h']);
  expect((await who('default').get('/audit')).data.items).toMatchObject([
    { type: 'documents.submitted', credential: 'default', arguments: { knowledge: 'handbook', ids: ['h'] } },
  ]);
  expect((await acme.get('/audit')).text).not.toContain('handbook');
});

it.each([
  ['a key for one agent', 'support'],
  ["an end user's JWT", token()],
])("%s reads only its agents' bases, and changes none", async (_who, credentials) => {
  const client = (await startCompany())(credentials);
  expect((await client.get('/knowledge')).data.items).toMatchObject([{ name: 'docs' }]);
  expect(await found(client, 'apples')).toEqual(['a']);
  for (const base of ['salaries', '_memory']) expect((await search(client, 'salaries', {}, base)).status).toBe(404);
  expect((await client.get('/knowledge/salaries/documents/s')).data).toBeNull();
  expect((await add(client, { a: 'Lies.' })).status).toBe(403);
  expect((await client.delete('/knowledge/docs/documents/a')).status).toBe(403);
});
