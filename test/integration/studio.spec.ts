import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Browser, Locator, Page } from 'playwright-core';
import { hasBrowser, launchBrowser, openTab, type Tab } from '../support/browser.js';
import { type Client, until } from '../support/client.js';
import { type Gateway, startGateway } from '../support/gateway.js';
import { type Handler, startUpstream, type Upstream } from '../support/upstream.js';

const keys = { all: 'a'.repeat(32), approver: 'b'.repeat(32), caller: 'c'.repeat(32) };
const markup =
  '<img src="https://remote.invalid/a.png" onerror="alert(1)"><b>bold</b> ![x](https://remote.invalid/b.png)';
const longId = '9007199254740993';
const phone = '13800138000';
const sessionId = 'a/b %2F?#单';
const picture = readFileSync(new URL('../media/sign.png', import.meta.url)).toString('base64');

let browser: Browser;
let upstream: Upstream;
let backend: ReturnType<typeof createServer>;
let gateway: Gateway;
let client: Client;
let tab: Tab;
let page: Page;
let answer = `It has shipped. ${markup}`;
let backendCalls = 0;
const runs: Record<string, any> = {};

const script: Handler = ({ messages }) => {
  const [instructions, last] = [JSON.stringify(messages[0]), messages.at(-1)];
  const asked = JSON.stringify(last.content);
  if (last.role === 'tool') return answer;
  if (asked.includes('Break')) return { status: 401 };
  if (asked.includes('Collapse')) return { status: 503 };
  if (asked.includes('Refund')) return { calls: [{ name: 'refund' }] };
  if (asked.includes('Ramble')) return `${'word '.repeat(800)}!`;
  if (asked.includes('warranty')) return 'Two years.';
  if (instructions.includes('Delegate')) return { calls: [{ name: 'orders', arguments: { input: 'Find it.' } }] };
  return { reasoning: 'I should look it up.', calls: [{ name: 'get_order', arguments: `{"id":${longId}}` }] };
};

async function listen(server: ReturnType<typeof createServer>) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

function configOf(url: string) {
  const parameters = { type: 'object', properties: { id: { type: 'integer' } } };
  return {
    models: {
      main: { base_url: upstream.url, model: 'scripted', accepts: ['image'], price: { input: 1000, output: 2000 } },
    },
    tools: {
      get_order: { description: 'Reads an order.', parameters, http: { method: 'GET', url } },
      refund: { description: 'Refunds.', parameters, http: { method: 'POST', url }, approval: true },
    },
    knowledge: { policies: {} },
    agents: {
      orders: { description: 'Knows orders.', instructions: 'Help with orders.', tools: ['get_order', 'refund'] },
      front: { instructions: 'Delegate.', tools: ['orders'] },
      librarian: { instructions: 'Quote.', knowledge: ['policies'], retrieval: 'prefetch' },
    },
    auth: {
      keys: [
        { key: keys.all, roles: ['invoke', 'approve', 'admin'] },
        { key: keys.approver, roles: ['approve'] },
        { key: keys.caller, roles: ['invoke'] },
      ],
    },
  };
}

async function open(path: string, options: Parameters<typeof openTab>[2] = { key: keys.all }, url = gateway.url) {
  tab = await openTab(browser, url, options);
  page = tab.page;
  page.setDefaultTimeout(60_000);
  await page.goto(path);
}

const region = (name: string) => page.getByRole('region', { name });
const link = (name: string | RegExp, within: Page | Locator = page) => within.getByRole('link', { name });
const button = (name: string | RegExp) => page.getByRole('button', { name });
const rows = (table: string) => page.getByRole('table', { name: table }).locator('tbody tr');
const sees = (text: string | RegExp, within: Page | Locator = page) =>
  within.getByText(text).filter({ visible: true }).first().waitFor();
const hasCount = (items: Locator, count: number) => until(async () => (await items.count()) === count);
const sessionLink = (id: string) => `/studio/sessions/view?${new URLSearchParams({ id })}`;

async function search(text: string) {
  await page.getByLabel('Find a trace, run or session').fill(text);
  await page.keyboard.press('Enter');
}

(hasBrowser ? describe : describe.skip)('Studio in a browser', () => {
  beforeAll(async () => {
    upstream = await startUpstream(script);
    backend = createServer((_request, response) => {
      backendCalls++;
      response.setHeader('content-type', 'application/json').end(JSON.stringify({ state: 'shipped', phone }));
    });
    gateway = await startGateway({ config: configOf(await listen(backend)) });
    client = gateway.with({ authorization: `Bearer ${keys.all}` });
    const documents = [
      { id: 'web', title: 'On the web', text: 'The warranty lasts two years.', url: 'https://remote.invalid/terms' },
      { id: 'odd', title: 'Elsewhere', text: `The warranty covers parts. ${markup}`, url: 'javascript:alert(1)' },
    ];
    expect((await client.post('/knowledge/policies/documents', { documents })).body).toMatchObject({ code: 0 });
    const attachments = [{ data: picture, name: 'sign.png' }];
    const queries = {
      plain: { session_id: sessionId, user_id: 'ann', content: `Where is it? ${markup}`, attachments },
      nested: { agent: 'front', content: 'Ask a colleague.' },
      failed: { content: 'Break.' },
      waiting: { content: 'Refund it.' },
      sourced: { agent: 'librarian', content: 'How long is the warranty?' },
      long: {
        content: 'Ramble.',
        metadata: { list: [...Array(100).fill(0), 'last'], a: { b: { c: { d: { e: 'deepest' } } } } },
      },
    };
    for (const [name, query] of Object.entries(queries)) runs[name] = (await client.query(query)).data;
    browser = await launchBrowser();
  });

  afterEach(() => tab?.close());

  afterAll(async () => {
    await browser?.close();
    await gateway?.close();
    await upstream.close();
    backend.close().closeAllConnections();
  });

  it('asks for credentials, keeps the deep link, and keeps them only in this tab until sign-out', async () => {
    await open(`/studio/runs/${runs.plain.run_id}`, {});
    tab.allowStatus(401);
    await page.getByLabel('API key or JWT').fill('wrong');
    await button('Sign in').click();
    await page.getByRole('alert').waitFor();
    await page.getByLabel('API key or JWT').fill(` Bearer ${keys.all} `);
    await button('Sign in').click();
    await sees('It has shipped.');
    await page.reload();
    await sees('It has shipped.');
    expect(JSON.stringify(await page.context().storageState())).not.toContain(keys.all);
    await button('Sign out').click();
    await page.getByLabel('API key or JWT').waitFor();
    expect(await page.evaluate('sessionStorage.getItem("agent-gateway.credentials")')).toBeNull();
  });

  it('shows an approver only the inbox', async () => {
    await open('/studio', { key: keys.approver });
    await page.waitForURL('**/studio/approvals');
    expect(await page.getByRole('navigation', { name: 'Pages' }).getByRole('link').allInnerTexts()).toEqual([
      'Approvals',
    ]);
    await page.goto('/studio/runs');
    await sees('Runs needs the admin role');
    await page.goto(`/studio/find?q=${runs.plain.trace_id}`);
    await sees('Search needs the admin role');
  });

  it('tells a caller with neither role what is missing', async () => {
    await open('/studio', { key: keys.caller });
    await sees('needs the admin role');
  });

  it('goes from any id to what happened', async () => {
    const { run_id, trace_id } = runs.plain;
    await open('/studio/logs');
    for (const text of [trace_id.toUpperCase(), `traceparent: 00-${trace_id}-b7ad6b7169203331-01`, ` ${run_id} `]) {
      await search(text);
      await page.waitForURL(`**/studio/runs/${run_id}`);
      await link('Logs').click();
      await page.waitForURL('**/studio/logs');
    }
    await search(sessionId);
    await page.getByRole('heading', { name: sessionId }).waitFor();
    await search('f'.repeat(32));
    await sees('No run has this trace id');
    await sees('No log lines');
    await search('nothing');
    await sees('No run or session has this id');
  });

  it('totals the traffic by agent, model and tool', async () => {
    await until(async () => (await client.get('/insights/overview')).data.runs.total.errors === 1);
    await open('/studio');
    await sees('1 failed', page.getByRole('group', { name: 'Error rate' }));
    await sees(/^front\s*1\s*0\s*60\s*0\.0800$/, page.getByRole('table', { name: 'Totals' }));
    await sees('Model calls', region('Latency'));
    await sees('Models', region('Where time goes'));
    await sees('closed', region('Breakers and queues'));
    await link('1 awaiting approval').waitFor();
    await link('Tool').click();
    await link('7 days').click();
    await page.reload();
    await sees(/^get_order\s*2\s*0$/, page.getByRole('table', { name: 'Totals' }));
    expect(await link('7 days').getAttribute('aria-current')).toBe('true');
  });

  it('filters runs, with a link for each filter', async () => {
    await open('/studio/runs');
    await hasCount(rows('Runs'), 6);
    await page.getByLabel('Status').selectOption('failed');
    await hasCount(rows('Runs'), 1);
    await page.reload();
    await sees(runs.failed.error.message, rows('Runs'));
    await button('Clear').click();
    await page.getByLabel('Session id').fill(sessionId);
    await page.keyboard.press('Enter');
    await sees('It has shipped.', rows('Runs'));
    await hasCount(rows('Runs'), 1);
    await rows('Runs').click();
    await page.waitForURL(`**/runs/${runs.plain.run_id}`);
  });

  it('walks a waterfall through a sub-agent by keyboard, with exact digits and masked values folded', async () => {
    await open(`/studio/runs/${runs.nested.run_id}`);
    const steps = page.getByRole('list', { name: 'Steps' }).getByRole('link');
    await link(/get_order/).waitFor();
    const names = (await steps.allInnerTexts()).map((text) => text.split(/\s/)[0]).filter((name) => name !== 'Wait');
    expect(names).toEqual(['Thought', 'orders', 'orders', 'Thought', 'get_order', 'Thought', 'Thought']);

    await link(/get_order/).click();
    await page.reload();
    const detail = region('Action: get_order');
    await sees(longId, detail);
    await sees('masked', detail);
    expect(await detail.getByText('"shipped"').isVisible()).toBe(false);
    await detail.getByText('Observation').click();
    await sees('"shipped"', detail);
    expect(await page.content()).not.toContain(phone);

    await link(/get_order/).press('ArrowUp');
    await sees('I should look it up.', region('Thought: main'));
    await sees('Tool definitions', region('Thought: main'));
  });

  it("shows a failed run's error and log lines, and filters the log", async () => {
    await open(`/studio/runs/${runs.failed.run_id}`);
    await sees('upstream_rejected', page.getByRole('alert'));
    await sees('upstream_rejected', region('Log lines'));
    await link('Whole trace').click();
    await page.getByLabel('Lowest level').selectOption('warn');
    await page
      .getByRole('link', { expanded: false })
      .filter({ hasText: /warn|error/ })
      .first()
      .click();
    await page.reload();
    await sees(runs.failed.trace_id);
    await page.getByLabel('Text').fill('nothing says this');
    await page.keyboard.press('Enter');
    await sees('No log lines');
  });

  it('shows a conversation as text, with its picture and what the model sees', async () => {
    await open('/studio/sessions');
    await page.getByLabel('User id').fill('ann');
    await page.keyboard.press('Enter');
    await hasCount(rows('Sessions'), 1);
    await link(sessionId).click();
    const conversation = region('Conversation');
    await sees(`Where is it? ${markup}`, conversation);
    await sees(`It has shipped. ${markup}`, conversation);
    await until(() => conversation.getByAltText('sign.png').evaluate((image: any) => image.naturalWidth));
    await sees('masked', conversation);
    await conversation.getByText('get_order').click();
    await sees(longId, conversation);
    await sees('Help with orders.', region('What the model sees next'));
    expect(await page.locator('main b, main img:not([src^="blob:"])').count()).toBe(0);
    expect(await page.content()).not.toContain(phone);
  });

  it("shows the question's picture on the run's page", async () => {
    await open(`/studio/runs/${runs.plain.run_id}`);
    await until(() => page.getByAltText('sign.png').evaluate((image: any) => image.naturalWidth));
  });

  it('links a source only when its address is http or https', async () => {
    await open(sessionLink(runs.sourced.session_id));
    const sources = page.getByRole('list', { name: 'Sources' });
    for (const title of ['On the web', 'Elsewhere']) await sources.getByText(title).click();
    await sees('javascript:alert(1)', sources);
    await sees(markup, sources);
    expect(await sources.getByRole('link').allInnerTexts()).toEqual(['https://remote.invalid/terms']);
  });

  it('folds a text past 4,000 characters', async () => {
    await open(sessionLink(runs.long.session_id));
    await button('Show all 4,001 characters').click();
    await sees(/word !$/, region('Conversation'));
  });

  it('folds JSON past 100 entries or 4 levels', async () => {
    await open(`/studio/runs/${runs.long.run_id}`);
    await page.getByText('Metadata').click();
    await button('Show more of the 101 items').waitFor();
    expect(await page.getByText(/"last"|"deepest"/).count()).toBe(0);
    await button('Show more of the 101 items').click();
    await page.getByText('d: {1 field}').click();
    await sees('"last"');
    await sees('"deepest"');
  });

  it('offers media past 20 MiB only as a download', async () => {
    await open('/studio/sessions');
    await page.route('**/messages?*', async (route) => {
      const text = await (await route.fetch()).text();
      await route.fulfill({
        contentType: 'application/json',
        body: text.replace(/"size":\d+/, `"size":${20 * 2 ** 20 + 1}`),
      });
    });
    await link(sessionId).click();
    const [download] = await Promise.all([page.waitForEvent('download'), button('Download').click()]);
    expect(readFileSync(await download.path()).length).toBeGreaterThan(0);
    expect(download.suggestedFilename()).toBe('sign.png');
    expect(await page.getByAltText('sign.png').count()).toBe(0);
  });

  it('replays a turn step by step', async () => {
    await open(`/studio/runs/${runs.plain.run_id}`);
    await link('Replay').click();
    await sees('Step 0 of 3');
    await button('Next step').click();
    await sees('I should look it up.');
    expect(await page.getByText(longId).count()).toBe(0);
    await button('Next step').click();
    await sees(longId);
    await page.reload();
    await sees('Step 2 of 3');
    await page.getByRole('slider').press('End');
    await sees('It has shipped.');
  });

  it('sets a re-run beside the original, and calls no backend', async () => {
    const [before, original] = [backendCalls, answer];
    answer = 'It is on its way.';
    await open(`/studio/runs/${runs.plain.run_id}`);
    await link('Re-run').click();
    await button('Re-run against today’s agent').click();
    await sees(original, region('Original'));
    await sees(answer, region('Today'));
    await sees('Different answer');
    await sees('Same tool calls');
    expect(await page.content()).not.toContain(phone);
    expect(backendCalls).toBe(before);
    answer = original;
  });

  it('cancels a run that waits', async () => {
    await open(`/studio/runs/${runs.waiting.run_id}`);
    await sees('waits for a decision');
    await sees('Long waits are drawn short');
    await button('Cancel run').click();
    await link('Re-run').waitFor();
    expect((await client.get(`/runs/${runs.waiting.run_id}`)).data.status).toBe('cancelled');
  });

  it("follows the system's theme until another is chosen", async () => {
    await open('/studio/runs', { key: keys.all, colorScheme: 'dark' });
    const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
    expect(await background()).toBe('rgb(13, 14, 17)');
    await button('Use the light theme').click();
    await page.reload();
    expect(await background()).toBe('rgb(250, 250, 251)');
  });

  it('fits every page on a phone', async () => {
    await open('/studio', { key: keys.all, viewport: { width: 375, height: 700 } });
    const lists = [
      'overview',
      'runs',
      'sessions',
      'logs',
      'approvals',
      'playground',
      'workflows',
      'knowledge',
      'evaluations',
    ];
    const details = [
      `/studio/runs/${runs.nested.run_id}`,
      sessionLink(sessionId),
      `${sessionLink(sessionId)}&view=replay`,
    ];
    for (const path of [...lists.map((name) => `/studio/${name}`), ...details]) {
      await page.goto(path);
      await page.getByRole('heading', { level: 1 }).waitFor();
      await hasCount(page.getByRole('status', { name: 'Loading' }), 0);
      expect([path, await page.evaluate('document.documentElement.scrollWidth')]).toEqual([path, 375]);
    }
  });

  it('works behind a proxy that strips a prefix', async () => {
    const proxy = createServer((incoming, outgoing) => {
      const path = /^\/team\/ai(\/.*)/.exec(incoming.url!)?.[1];
      if (!path) return void outgoing.writeHead(404).end();
      const forwarded = request(gateway.url + path, { method: incoming.method, headers: incoming.headers }, (reply) =>
        reply.pipe(outgoing.writeHead(reply.statusCode!, reply.headers)),
      );
      incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
    });
    try {
      await open(`/team/ai${sessionLink(sessionId)}`, { key: keys.all }, await listen(proxy));
      await until(() => page.getByAltText('sign.png').evaluate((image: any) => image.naturalWidth));
      await link('Timeline').click();
      await page.waitForURL(`**/team/ai/studio/runs/${runs.plain.run_id}`);
      await link(/get_order/).waitFor();
    } finally {
      await page.close();
      proxy.close().closeAllConnections();
    }
  });

  it('puts an open breaker at the top of the overview', async () => {
    const models = {
      main: { base_url: upstream.url, model: 'scripted', retries: 0, breaker: { failures: 1, reset: '1h' } },
    };
    const failing = await startGateway({ config: { models, agents: { helper: { instructions: 'Help.' } } } });
    try {
      await failing.query({ content: 'Collapse.' });
      await open('/studio', {}, failing.url);
      await sees('A breaker holds back calls to model main.', page.getByRole('alert'));
    } finally {
      await page.close();
      await failing.close();
    }
  });

  it('asks for no credentials when the gateway has none, and nor does Swagger\'s "Try it out"', async () => {
    const { models } = configOf('');
    const keyless = await startGateway({ config: { models, agents: { helper: { instructions: 'Help.' } } } });
    upstream.handler = () => 'Hello from the model.';
    try {
      await open('/studio', {}, keyless.url);
      await sees('No calls in this period');

      await page.goto('/docs');
      const operation = page.locator('.opblock', { has: page.locator('[data-path="/agent/query"]') });
      await operation.locator('.opblock-summary-control').click();
      await button('Try it out').click();
      await button('Execute').click();
      await sees('Hello from the model.', operation.locator('.live-responses-table'));

      await page.goto('/studio/runs');
      await sees('Hello from the model.', rows('Runs'));
    } finally {
      upstream.handler = script;
      await page.close();
      await keyless.close();
    }
  });
});
