import { generateKeyPairSync, sign } from 'node:crypto';
import { jest } from '@jest/globals';
import { credentialsOf } from '../../src/access/credentials.js';
import { assertServable, loadSettings } from '../../src/config/settings.js';
import { as, bigRefund, closeAll, everyRole, hmac, jwt, serve, startShop, token } from './harness.js';

afterEach(closeAll);

const settingsOf = (auth: any, env = {}) => loadSettings({ config: { auth }, env, requireModel: false });
const identify = async (settings: object, text: string) =>
  credentialsOf(settingsOf({ jwt: { ...jwt, ...settings } })).ofToken(text);

describe('API keys', () => {
  it('work beside GATEWAY_API_KEY, and a wrong one is neither echoed nor logged', async () => {
    const config = { auth: { keys: [{ key: 'erp-key', tenant: 'acme' }] } };
    const shop = await startShop({ config, env: { GATEWAY_API_KEY: 'owner-key' } });
    expect((await as(shop, 'erp-key').query({ content: 'hi' })).status).toBe(200);
    expect((await as(shop, 'owner-key').get('/runs')).data.items).toEqual([]);
    const refused = await as(shop, 'mistyped-key').get('/agents');
    expect(refused.body).toMatchObject({ error: 'unauthorized', message: 'The API key is not valid.' });
    expect(JSON.stringify(shop.logs)).not.toMatch(/erp-key|owner-key|mistyped-key/);
  });

  it.each([{ keys: [{ key: 'k' }] }, { jwt }])('let the gateway listen beyond loopback: %#', (auth) => {
    expect(() => assertServable(settingsOf(auth, { HOST: '0.0.0.0' }))).not.toThrow();
    expect(() => assertServable(settingsOf({ keys: [] }, { HOST: '0.0.0.0' }))).toThrow('no credentials');
  });

  it('are never waived for a token that comes by another way than HTTP', () => {
    expect(() => credentialsOf(settingsOf({})).ofToken('anything')).toThrow('not valid');
  });

  it.each([
    [{ keys: [{ key: 'sesame' }, { key: 'sesame' }] }, /keys\[1\].key: This repeats/],
    [{ keys: [{ key: 'sesame', agents: ['order'] }] }, /agents\[0\].*Did you mean "orders"/],
    [{ keys: [{ key: 'sesame', agents: ['hidden'] }] }, /no agent "hidden" that callers can ask/],
    [{ keys: [{ key: 'sesame', roles: ['root'] }] }, /invoke, approve, admin/],
    [{ jwt: { ...jwt, secret: 'sesame' } }, /under 32 bytes/],
    [{ jwt: { ...jwt, jwks_url: 'http://localhost/keys' } }, /one of jwks_url and secret/],
    [{ jwt: { ...jwt, audience: undefined } }, /audience: This is required/],
  ])('stop start-up when misconfigured, without quoting a secret: %#', async (auth, problem) => {
    const error = await startShop({ config: { auth } }).catch((thrown) => thrown);
    expect(error.message).toMatch(problem);
    expect(error.message).not.toContain('sesame');
  });
});

describe('a JWT', () => {
  const now = Math.floor(Date.now() / 1000);

  it.each([
    ['has expired', token({ exp: now - 100 })],
    ['no exp claim', token({ exp: undefined })],
    ['not valid yet', token({ nbf: now + 3600 })],
    ['issuer', token({ iss: 'https://other.example' })],
    ['audience', token({ aud: ['account'] })],
    ['no aud claim', token({ aud: undefined })],
    ['signature', token({}, undefined, hmac('x'.repeat(32)))],
    ['algorithm', token({}, { alg: 'none' }, () => Buffer.alloc(0))],
    ['no sub claim', token({ sub: undefined })],
    ['no tenant claim', token({ tenant: undefined })],
    ['tenant claim is not one id', token({ tenant: ['acme', 'globex'] })],
    ['malformed', 'aaa.bbb.ccc'],
    ['neither', 'opaque'],
  ])('is refused with the cause: %s', async (cause, text) => {
    const error: any = await identify({}, text).catch((thrown) => thrown);
    expect(error).toMatchObject({ status: 401, message: expect.stringContaining(cause) });
    expect(error.message).not.toContain(text);
  });

  it("is read in Keycloak's shape", async () => {
    const claims = { user: 'preferred_username', tenant: 'organization', roles: 'resource_access.my.gateway.roles' };
    const resource_access = { 'my.gateway': { roles: ['approve', 'other'] }, account: { roles: ['admin'] } };
    const text = token({
      aud: ['account', 'gateway'],
      preferred_username: '张三',
      organization: ['x'],
      resource_access,
    });
    expect(await identify({ claims }, text)).toMatchObject({ userId: '张三', tenant: 'x', roles: ['approve'] });
  });

  it("is read in Spring Authorization Server's shape, and keeps every digit of a numeric user", async () => {
    const settings = { tenant: 'shop', claims: { user: 'uid', roles: 'scope' }, roles: { invoke: ['agent.ask'] } };
    for (const scope of [['openid', 'agent.ask'], 'openid agent.ask']) {
      const principal = await identify(settings, token({ uid: 1234567890123456789n, scope }));
      expect(principal).toMatchObject({ userId: '1234567890123456789', tenant: 'shop', roles: ['invoke'] });
    }
  });

  it('is verified once, and remembered no longer than it lives', async () => {
    const { ofToken } = credentialsOf(settingsOf({ jwt }));
    const text = token({ exp: now + 600 });
    const first = await ofToken(text);
    expect(await ofToken(text)).toBe(first);
    jest.useFakeTimers({ now: (now + 700) * 1000, advanceTimers: true });
    await expect(ofToken(text)).rejects.toThrow('has expired').finally(jest.useRealTimers);
  });

  it('is told where roles come from when it has none that the gateway knows', async () => {
    const alice = as(await startShop({ config: { auth: { jwt } } }), token({ roles: ['ROLE_USER'] }));
    expect((await alice.query({ content: 'hi' })).body.message).toContain('auth.jwt.roles');
  });

  it('fixes the user', async () => {
    const alice = as(await startShop({ config: { auth: { jwt } } }), token());
    expect((await alice.query({ content: 'hi' })).data.user_id).toBe('alice');
    expect((await alice.query({ content: 'hi', user_id: 'bob' })).status).toBe(403);
    expect((await alice.with({ 'x-user-id': 'bob' }).get('/runs')).status).toBe(403);
  });

  it("approves others' calls, and can only deny its own", async () => {
    const shop = await startShop({ config: { auth: { jwt } } });
    const [alice, bob] = ['alice', 'bob'].map((sub) => as(shop, token({ sub, roles: everyRole })));
    const ask = async () => `/approvals/${(await alice.query({ content: bigRefund })).data.pending[0].id}`;
    const path = await ask();
    expect((await alice.post(path, { decision: 'approve' })).status).toBe(403);
    expect(shop.received).toEqual([]);
    expect((await bob.post(path, { decision: 'approve' })).status).toBe(200);
    expect((await bob.get(path)).data).toMatchObject({ user_id: 'alice', decided_by: 'bob' });
    expect((await alice.post(await ask(), { decision: 'deny' })).data.tool_calls[0].status).toBe('denied');
  });

  it('approves its own call where self_approval says so', async () => {
    const shop = await startShop({ config: { auth: { jwt: { ...jwt, self_approval: true } } } });
    const alice = as(shop, token({ roles: everyRole }));
    const { pending } = (await alice.query({ content: bigRefund })).data;
    expect((await alice.post(`/approvals/${pending[0].id}`, { decision: 'approve' })).status).toBe(200);
  });
});

describe('a JWKS', () => {
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const signed = (kid: string, claims = {}) =>
    token(claims, { alg: 'RS256', kid }, (body) => sign('sha256', Buffer.from(body), privateKey));
  const keys = JSON.stringify({ keys: [{ ...publicKey.export({ format: 'jwk' }), kid: 'one' }] });
  const shopOn = (jwks_url: string) =>
    startShop({ config: { auth: { jwt: { ...jwt, secret: undefined, jwks_url } } } });

  it('is fetched once, and its public key is no shared secret', async () => {
    let fetches = 0;
    const shop = await shopOn((await serve((_request, response) => response.end(++fetches && keys))).url);
    for (const sub of ['alice', 'bob']) expect((await as(shop, signed('one', { sub })).get('/runs')).status).toBe(200);
    expect(fetches).toBe(1);
    expect((await as(shop, signed('two')).get('/runs')).body).toMatchObject({
      code: 40101,
      message: expect.stringContaining('kid'),
    });
    const pem = publicKey.export({ format: 'pem', type: 'spki' }).toString();
    const confused = await as(shop, token({}, { alg: 'HS256', kid: 'one' }, hmac(pem))).get('/runs');
    expect([confused.status, confused.body.message]).toEqual([401, expect.stringContaining('algorithm')]);
  });

  it.each([
    ['resets', (response: any) => response.destroy()],
    ['answers 500', (response: any) => response.writeHead(500).end()],
    ['is a login page', (response: any) => response.end('<html>')],
  ])('gives a 503 while it %s, and then recovers', async (_how, fail) => {
    let broken = true;
    const shop = await shopOn(
      (await serve((_request, response) => (broken ? fail(response) : response.end(keys)))).url,
    );
    const { status, headers } = await as(shop, signed('one')).get('/runs');
    expect([status, headers['x-error'], headers['retry-after']]).toEqual([503, 'auth_unavailable', '2']);
    expect(shop.logs.at(-1).err.cause.message).toBeTruthy();
    broken = false;
    expect((await as(shop, signed('one')).get('/runs')).status).toBe(200);
  });
});
