import type { Browser, Page } from 'playwright-core';
import { jwt, token } from '../access/harness.js';
import { type Backend, Gate, startBackend } from '../support/backend.js';
import { hasBrowser, launchBrowser, openTab, type Tab } from '../support/browser.js';
import { type Client, until } from '../support/client.js';
import { type Gateway, spawnGateway, startGateway } from '../support/gateway.js';
import { hasRedis, startRedis, type TestRedis } from '../support/redis.js';
import { type Handler, startUpstream, type Upstream } from '../support/upstream.js';

const phone = '13800138000';
const owner = { authorization: 'Bearer owner' };
const admin = (claims = {}) => token({ sub: 'sam', roles: ['admin'], ...claims });
const crash = new Gate();

let browser: Browser;
let redis: TestRedis;
let upstream: Upstream;
let backend: Backend;
let options: Parameters<typeof spawnGateway>[0];
let gateway: Gateway;
let client: Client;
let tab: Tab;
let page: Page;

const script: Handler = ({ messages }) => {
  const asked = JSON.stringify(messages.find(({ role }: any) => role === 'user').content);
  const results = messages.filter(({ role }: any) => role === 'tool').length;
  const call = (name: string, id = '1') => ({ calls: [{ name, arguments: { id } }] });
  if (asked.includes('Toil') && results < 100) return call('look', results === 70 ? 'missing' : `${results}`);
  if (asked.includes('Crash') && crash.arrivals === 0) return crash.pass();
  if (results > 0) return 'Done.';
  if (asked.includes('Pay')) return call('pay');
  if (asked.includes('Refund')) return { calls: [{ name: 'refund', arguments: { phone } }] };
  return asked.includes('Dump') ? call('look', 'long') : `已发货。电话：${phone}`;
};

const ask = async (content: string, more = {}) => (await client.query({ content, user_id: 'ann', ...more })).data;
const region = (name: string) => page.getByRole('region', { name, exact: true });
const sees = (text: string | RegExp) => page.getByText(text).filter({ visible: true }).first().waitFor();

async function open(path: string, key = admin()) {
  tab = await openTab(browser, gateway.url, { key });
  page = tab.page;
  page.setDefaultTimeout(60_000);
  await page.goto(`/studio/${path}`);
}

(hasBrowser && hasRedis ? describe : describe.skip)('Studio for an admin with single sign-on, on Redis', () => {
  beforeAll(async () => {
    [browser, redis, upstream] = await Promise.all([
      launchBrowser(),
      startRedis({ persistent: true }),
      startUpstream(script),
    ]);
    backend = await startBackend(({ method, args: { id } }) => {
      if (method === 'POST') return 'reset';
      return id === 'missing' ? { status: 404 } : { body: { text: 'x'.repeat(id === 'long' ? 4001 : 1) } };
    });
    const parameters = { type: 'object', properties: { id: { type: 'string' }, phone: { type: 'string' } } };
    const tool = (method: string) => ({ description: 'A tool.', parameters, http: { method, url: backend.url } });
    const config = {
      models: { main: { base_url: upstream.url, model: 'scripted' } },
      tools: { look: tool('GET'), pay: tool('POST'), refund: { ...tool('POST'), approval: true } },
      agents: {
        orders: { instructions: 'Help.', tools: ['look', 'pay', 'refund'], max_steps: 101, timeout: '5m' },
        desk: { pipeline: ['orders'] },
      },
      auth: { jwt, keys: [{ key: 'owner', tenant: 'acme', roles: ['invoke', 'admin'] }] },
    };
    options = { config, env: { REDIS_URL: redis.url } };
    gateway = await startGateway(options);
    client = gateway.with(owner);
  });

  afterEach(() => tab?.close());

  afterAll(async () => {
    await browser?.close();
    await gateway?.close();
    await Promise.all([upstream.close(), backend.close(), redis.close()]);
  });

  it("finds another user's run by any id, and folds the messages that hold masked values", async () => {
    const run = await ask(`到哪里了？手机：${phone}`);
    await open(`find?q=${run.trace_id}`);
    await page.waitForURL(`**/runs/${run.run_id}`);
    await page.goto(`/studio/find?q=${run.run_id}`);
    await page.waitForURL(`**/runs/${run.run_id}`);
    await page.goto(`/studio/find?q=${run.session_id}`);
    await sees('已发货。电话：…');
    expect(await region('Conversation').getByText('masked').count()).toBe(2);
    expect(await region('Conversation').innerText()).not.toContain('***');
    await region('Conversation').getByText('User').click();
    await sees('到哪里了？手机：***');
    expect(await page.content()).not.toContain(phone);
  });

  it("follows a retry's trace id to the run that it joined", async () => {
    const send = () => client.query({ content: 'Hello' }, { headers: { 'idempotency-key': 'twice' } });
    const [first, retry] = [await send(), await send()];
    expect(retry.body.trace_id).not.toBe(first.body.trace_id);
    await open(`find?q=${retry.body.trace_id}`);
    await page.waitForURL(`**/runs/${first.data.run_id}`);
  });

  it('shows why a request was refused', async () => {
    const { body } = await client.query({ agent: 'nobody', content: 'Hello' });
    await open(`find?q=${body.trace_id}`);
    await sees(/request refused.*agent_not_found/);
  });

  it('tells of a write of unknown outcome in a completed run, also in the list', async () => {
    const run = await ask('Pay');
    expect(run.status).toBe('completed');
    await open(`runs?trace_id=${run.trace_id}`);
    await sees('unknown write');
    await page.locator('.row-link').click();
    await sees('Whether pay took effect is unknown.');
  });

  it('tells of a run that another replica took on after a crash', async () => {
    const config = { ...(options.config as object), sessions: { lease: '3s' } };
    const doomed = await spawnGateway({ ...options, config });
    try {
      const lost = doomed.query({ content: 'Crash' }, { headers: { ...owner, 'idempotency-key': 'crash' } });
      lost.catch(() => undefined);
      await crash.reached;
    } finally {
      await doomed.close();
    }
    const [run] = (await client.get('/runs?limit=1')).data.items;
    await open(`find?q=${run.trace_id}`);
    await sees(/was interrupted for .* It went on from its last stored step/);
    await sees('completed');
  });

  it('opens a run of 200 steps on the one that failed, ready for the arrow keys', async () => {
    const run = await ask('Toil');
    await open('logs');
    await page.getByLabel('Find a trace, run or session').fill(run.trace_id);
    await page.keyboard.press('Enter');
    const failed = page.locator('.waterfall a:focus', { hasText: 'error' });
    await until(async () => (await failed.boundingBox())!.y < page.viewportSize()!.height);
    await page.keyboard.press('ArrowDown');
    await region('Thought: main').waitFor();
    await page.goBack();
    await page.waitForURL('**/studio/logs');
  });

  it('folds a text past 4,000 characters within JSON', async () => {
    await open(`runs/${(await ask('Dump')).run_id}`);
    await page.getByRole('link', { name: /^look/ }).click();
    await page.getByRole('button', { name: 'Show all 4,001 characters' }).waitFor();
  });

  it("shows another user's workflow run masked, and an approver its exact arguments", async () => {
    const [done, waiting] = [await ask('Where?', { agent: 'desk' }), await ask('Refund', { agent: 'desk' })];
    await open('workflows/view/desk', admin({ roles: ['admin', 'approve'] }));
    await page.getByLabel('Recent runs').selectOption(done.run_id);
    await region('Run').getByText('masked').waitFor();
    expect(await page.content()).not.toContain(phone);

    await page.getByLabel('Recent runs').selectOption(waiting.run_id);
    await sees(`"phone": "${phone}"`);
    expect(await page.getByRole('button', { name: 'Cancel run' }).isDisabled()).toBe(true);
    await page.getByRole('button', { name: 'Deny' }).click();
    await region('Run').getByText('Done.').waitFor();
  });

  it('asks again when the JWT has expired, and stays at the address', async () => {
    await open('runs?agent=orders', '');
    tab.allowStatus(401);
    const signIn = async () => {
      await page.getByLabel('API key or JWT').fill(admin());
      await page.keyboard.press('Enter');
      await sees('sam · tenant acme');
    };
    await signIn();
    await page.evaluate((expired) => sessionStorage.setItem('agent-gateway.credentials', expired), admin({ exp: 1 }));
    await page.getByLabel('API key or JWT').waitFor();
    await sees('it has expired');
    await signIn();
    expect(await page.getByLabel('Agent').inputValue()).toBe('orders');
  });

  it('says that the store is down, and shows the run once it is back', async () => {
    const run = await ask('Dump');
    await redis.stop();
    await open(`runs/${run.run_id}`);
    tab.allowStatus(503);
    await sees('store is unavailable');
    await redis.restart();
    await region('Timeline').waitFor();
  });
});
