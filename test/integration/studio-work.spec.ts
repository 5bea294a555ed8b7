import { join } from 'node:path';
import type { Browser, Locator, Page } from 'playwright-core';
import { parse } from 'yaml';
import { pdf, receipt, typed } from '../media-processing/samples.js';
import { Gate, startBackend } from '../support/backend.js';
import { hasBrowser, launchBrowser, openTab, type Tab } from '../support/browser.js';
import { Client } from '../support/client.js';
import { startGateway } from '../support/gateway.js';
import { chunk, type Handler, openStream, startUpstream } from '../support/upstream.js';

const markup = '<img src="/planted.png"> ![x](/planted.png)';
const longId = '9007199254740993123';
const cleanUps: (() => unknown)[] = [];
let browser: Browser;

const agents = parse(`
support: { description: Answers questions about orders., instructions: You are support., tools: [get_order, refund_order], ask_user: true }
librarian: { instructions: You are librarian., knowledge: [policies] }
research:
  description: Looks at a question from several angles.
  timeout: \${LIMIT}
  max_tokens: 50000
  graph:
    plan: { agent: planner, history: false }
    analyses: { agent: analyst, needs: plan, for_each: steps.plan.structured.angles, concurrency: 4 }
    legal: { agent: lawyer, needs: plan, when: steps.plan.structured.regulated, on_error: continue }
    report: { agent: editor, needs: [analyses, legal] }
answer: { pipeline: [lawyer, planner, editor] }
panel: { debate: { agents: [lawyer, editor], max_rounds: 2, judge: editor } }
planner:
  internal: true
  description: Names the angles to analyse.
  instructions: You are planner.
  output_schema: { properties: { angles: { type: array }, regulated: { type: boolean } } }
analyst: { internal: true, instructions: You are analyst. }
lawyer: { internal: true, instructions: You are lawyer. }
editor: { internal: true, instructions: You are editor. }
`);

async function open(path: string, key = 'owner') {
  const [analysis, breakOff] = [new Gate(), new Gate()];
  const state = { attempts: 0, shipped: 'It has shipped.' };
  const support: Handler = async ({ messages }, _request, response) => {
    const last = messages.at(-1);
    const said = JSON.stringify(last.content);
    if (last.role === 'tool') return said.includes('shipped') ? state.shipped : `Noted: ${last.content}`;
    if (said.includes('Where'))
      return { reasoning: 'I should look the order up.', calls: [{ name: 'get_order', arguments: { order_id: 7 } }] };
    if (said.includes('Refund'))
      return {
        text: 'The parcel arrived damaged.',
        calls: [{ name: 'refund_order', arguments: `{"order_id":${longId},"amount":640}` }],
      };
    if (said.includes('Cancel'))
      return { calls: [{ name: 'ask_user', arguments: { question: 'Which order?', options: ['12345', '12346'] } }] };
    if (said.includes('Ramble')) return void openStream(response, chunk({ content: 'Once upon a time' }));
    if (said.includes('Stumble') && state.attempts++ === 0) {
      openStream(response, chunk({ content: 'A false start' }));
      return breakOff.pass().then(() => void response.destroy());
    }
    return said.includes('image_url') ? 'I see a receipt.' : markup;
  };
  const upstream = await startUpstream((body, ...rest) => {
    const name = /You are (\w+)\./.exec(body.messages[0].content)?.[1];
    if (name === 'support') return support(body, ...rest);
    if (name === 'planner') return '{"angles":["price","demand"],"regulated":false}';
    if (name === 'analyst') return analysis.pass().then(() => 'It looks promising.');
    if (name === 'librarian' && body.tools && body.messages.at(-1).role === 'user')
      return { calls: [{ name: body.tools[0].function.name, arguments: { query: 'refund' } }] };
    return name
      ? `The ${name} agrees.`
      : '{"claims":[{"claim":"It has shipped","supported":true},{"claim":"It comes on Monday","supported":false}]}';
  });
  const backend = await startBackend(() => ({ body: { status: 'shipped', phone: '555-0100' } }));
  cleanUps.push(
    () => upstream.close(),
    () => backend.close(),
  );
  const tool = (method: string, path: string) => ({
    description: path,
    parameters: { type: 'object', properties: { order_id: { type: 'integer' }, amount: { type: 'number' } } },
    http: { method, url: `${backend.url}/${path}` },
  });
  const config = {
    models: { main: { base_url: upstream.url, model: 'main', accepts: ['image'], price: { input: 1, output: 4 } } },
    tools: { get_order: tool('GET', 'orders'), refund_order: { ...tool('POST', 'refunds'), approval: true } },
    knowledge: { policies: { description: 'Returns, refunds and delivery.' } },
    auth: {
      keys: [
        { key: 'owner', roles: ['invoke', 'approve', 'admin'] },
        { key: 'approver', roles: ['approve'] },
      ],
    },
    agents,
  };
  const gateway = await startGateway({ config, env: { LIMIT: '90s' } });
  const client = new Client(gateway.url);
  client.headers.authorization = 'Bearer owner';
  const tab: Tab = await openTab(browser, gateway.url, { key });
  cleanUps.push(
    () => gateway.close(),
    analysis.open,
    () => tab.close(),
  );
  tab.page.setDefaultTimeout(60_000);
  await tab.page.goto(`/studio/${path}`);
  return { ...tab, client, upstream, backend, analysis, breakOff, state, config };
}

const see = (within: Page | Locator, text: string | RegExp) =>
  within.getByText(text).locator('visible=true').first().waitFor();
const gone = (within: Page | Locator, text: string) => within.getByText(text).first().waitFor({ state: 'detached' });
const press = (within: Page | Locator, name: string) => within.getByRole('button', { name, exact: true }).click();
const follow = (within: Page | Locator, name: string) => within.getByRole('link', { name }).first().click();
const field = (page: Page, name: string) => page.getByLabel(name, { exact: true });
const node = (page: Page, id: string) => page.locator(`.react-flow__node[data-id="${id}"]`);
const file = (name: string, content: string | Buffer) => ({ name, mimeType: '', buffer: Buffer.from(content) });

/** With SCREENSHOTS set to a folder, keeps the view in both themes. */
async function shoot(page: Page, name: string) {
  for (const colorScheme of process.env.SCREENSHOTS ? (['dark', 'light'] as const) : []) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: join(process.env.SCREENSHOTS!, `${name}-${colorScheme}.png`) });
  }
}

async function say(page: Page, text: string) {
  await field(page, 'Message').fill(text);
  await press(page, 'Send');
}

async function drop(target: Locator, files: ReturnType<typeof file>[]) {
  const dataTransfer = await target.page().evaluateHandle(
    (all) => {
      const transfer = new DataTransfer();
      for (const { name, bytes } of all) transfer.items.add(new File([new Uint8Array(bytes)], name));
      return transfer;
    },
    files.map(({ name, buffer }) => ({ name, bytes: [...buffer] })),
  );
  await target.dispatchEvent('drop', { dataTransfer });
}

const wire = (page: Page, from: string, to: string) =>
  node(page, from)
    .locator('.react-flow__handle-bottom')
    .dragTo(node(page, to).locator('.react-flow__handle-top'), { steps: 5 });

async function exported(page: Page) {
  await press(page, 'Export');
  await see(page.getByRole('status'), 'Valid');
  return parse(await page.locator('pre[aria-label="YAML"]').innerText()).agents;
}

(hasBrowser ? describe : describe.skip)('in a browser', () => {
  beforeAll(async () => void (browser = await launchBrowser()));
  afterAll(() => browser.close());
  afterEach(async () => {
    const failures: unknown[] = [];
    for (const cleanUp of cleanUps.splice(0).reverse())
      await Promise.resolve(cleanUp()).catch((error) => failures.push(error));
    expect(failures).toEqual([]);
  });

  it('the playground streams thoughts, tools and text, takes back a false start, and stops', async () => {
    const { page, client, breakOff } = await open('playground?user=ann&session=s/1');
    await say(page, 'Where is order 7?');
    await see(page, 'It has shipped.');
    await see(page, 'completed');
    expect(await page.getByRole('article').textContent()).toMatch(
      /Thinking.*look the order up.*get_order.*ok.*It has shipped/,
    );

    await say(page, 'Stumble');
    await see(page, 'A false start');
    breakOff.open();
    await see(page, markup);
    expect([await page.getByText('A false start').count(), await page.locator('main img').count()]).toEqual([0, 0]);

    await say(page, 'Ramble');
    await see(page, 'Once upon a time');
    await shoot(page, 'playground');
    await press(page, 'Stop');
    await see(page, 'cancelled');

    await page.reload();
    await see(page, 'get_order');
    const runs = (await client.get('/runs?user_id=ann')).data.items;
    expect(runs.map(({ status }: any) => status)).toEqual(['cancelled', 'completed', 'completed']);
    await follow(page, 'Timeline');
    await page.waitForURL(`**/runs/${runs[2].run_id}*`);
  });

  it('the playground takes attachments, approvals and answers, and keeps a refused message', async () => {
    const { page, backend, allowStatus } = await open('playground');
    allowStatus(400);
    await field(page, 'Attach files')
      .first()
      .setInputFiles(file('broken.png', receipt.subarray(0, 40)));
    await say(page, 'Look');
    await page.getByRole('alert').waitFor();
    expect(await field(page, 'Message').inputValue()).toBe('Look');
    await press(page, 'Remove broken.png');
    await drop(page.locator('.composer'), [file('receipt.png', receipt)]);
    await press(page, 'Send');
    await see(page, 'I see a receipt.');
    await page.getByRole('img', { name: 'receipt.png' }).waitFor();

    await say(page, 'Cancel my order');
    await see(page, 'Which order?');
    await shoot(page, 'playground-question');
    await press(page, '12346');
    await see(page, /Noted: .*12346/);

    await page.reload();
    await see(page, 'Which order?');

    await say(page, 'Refund it');
    await see(page, longId);
    await shoot(page, 'playground-approval');
    await press(page, 'Approve');
    await see(page, 'It has shipped.');
    expect([backend.ledger.length, await page.getByRole('article').count()]).toEqual([1, 3]);
  });

  it("the playground shows a workflow's stages and an answer's sources", async () => {
    const { page, client, analysis } = await open('playground?agent=research');
    await say(page, 'Should we sell tea?');
    await see(page, 'analyses/1');
    analysis.open();
    await see(page, 'The editor agrees.');
    await see(page, 'skipped');
    await client.post('/knowledge/policies/documents', {
      documents: [{ id: 'r', title: 'Refund policy', text: 'A refund takes five days.' }],
    });
    await field(page, 'Agent').selectOption('librarian');
    await say(page, 'How long does a refund take?');
    await see(page.getByRole('list', { name: 'Sources' }), 'Refund policy');
    await shoot(page, 'playground-stages');
  });

  it('an approver with no other role reads exact arguments, denies with a reason, and approves', async () => {
    const { page, client, backend } = await open('approvals', 'approver');
    await see(page, 'Nothing is waiting');
    const ask = async (user_id: string) => (await client.query({ content: 'Refund it', user_id })).data.pending[0].id;
    const [first] = [await ask('ann'), await ask('bob')];
    await follow(page, 'for ann');
    const card = page.getByRole('region', { name: 'Approval of refund_order' });
    await see(card, `"order_id": ${longId}`);
    await see(card, 'The parcel arrived damaged.');
    await see(card, 'Expires in 24 h');
    await shoot(page, 'approvals');
    await field(page, 'Reason').fill('No receipt.');
    await press(page, 'Deny');
    await see(card, 'denied');
    expect((await client.get(`/approvals/${first}`)).data).toMatchObject({ status: 'denied', reason: 'No receipt.' });
    expect(backend.ledger).toEqual([]);

    await follow(page, 'for bob');
    await see(card, 'bob');
    await press(page, 'Approve');
    await see(page, 'Nothing is waiting');
    await page.reload();
    await see(card, 'approved');
  });

  it('knowledge takes dropped files, tells why one failed, and shows, finds and deletes documents', async () => {
    const { page, client, allowStatus } = await open('knowledge');
    for (const status of [400, 415]) allowStatus(status);
    await follow(page, 'policies');
    const terms = await pdf([typed('Delivery takes two days.'), '0 0 595 400 re f']);
    await drop(page.locator('.drop-zone'), [
      file('退款 #1.md', `# Refunds\n\nA refund takes five days. ${markup}`),
      file('terms.pdf', terms),
      file('broken.pdf', '%PDF-1.4 nothing'),
    ]);
    const uploads = page.getByRole('list', { name: 'Uploads' });
    await see(uploads, '1 unread part');
    await see(uploads.getByRole('listitem').filter({ hasText: 'broken.pdf' }).getByRole('alert'), 'is cut off');
    await see(page.getByRole('table'), '1 unread part');
    await shoot(page, 'knowledge');
    await follow(uploads, 'terms.pdf');
    await see(page, /Page 2: .*OCR/);
    await see(page, 'Delivery takes two days.');
    await shoot(page, 'knowledge-document');

    await follow(page, 'policies');
    await follow(page, 'Search');
    await field(page, 'Query').fill('refund');
    await press(page, 'Search');
    await page.waitForURL(/q=refund/);
    await page.reload();
    const results = page.getByRole('list', { name: 'Results' });
    await see(results, /score \d/);
    await see(results, 'planted.png');
    await shoot(page, 'knowledge-search');
    await results.getByRole('link').click();
    await press(page, 'Delete');
    await see(page.getByRole('table'), 'terms.pdf');
    expect((await client.post('/knowledge/policies/search', { query: 'refund' })).data.items).toEqual([]);
  });

  it('evaluations run an uploaded file, report on it, and compare', async () => {
    const { page, state, allowStatus } = await open('evaluations');
    const start = async (cases: ReturnType<typeof file>, judge = '') => {
      await page.goto('/studio/evaluations');
      await follow(page, 'New evaluation');
      await drop(page.locator('.drop-zone'), [cases]);
      await field(page, 'Matching').selectOption('contains');
      await field(page, 'Judge model').fill(judge);
      await shoot(page, 'evaluation-new');
      await press(page, 'Start');
    };
    const figure = (name: string) => page.getByRole('group', { name });
    allowStatus(400);
    await start(file('wrong.csv', 'question\nHello'));
    await see(page.getByRole('alert'), /input/);

    const cases = 'input,expected_output\nWhere is order 7?,shipped\nWhere and when?,Monday\n';
    await start(file('before.csv', cases));
    await see(page, 'completed');
    await see(figure('Accuracy'), '50%');
    expect(await figure('Hallucination rate').innerText()).toMatch(/–\s+Not measured/);

    state.shipped = 'It has shipped, and comes on Monday.';
    await start(file('after.csv', cases), 'main');
    await see(page, 'completed');
    expect(await figure('Hallucination rate').innerText()).toMatch(/50%\s+Model-judged by main/);
    await see(page, 'Unsupported claims (model-judged)');
    await see(page, 'masked');
    await shoot(page, 'evaluation');
    await field(page, 'Compare with').selectOption({ index: 1 });
    await see(page, '+50 points');
    await see(page, 'Fixed: 1 case');
    await shoot(page, 'evaluation-comparison');
    await follow(page, 'Timeline');
    await page.waitForURL('**/runs/*');
    await see(page, 'get_order');
  });

  it("a workflow's nodes follow a run that is started there, or chosen from the recent ones", async () => {
    const { page, client, analysis } = await open('workflows');
    await see(page, 'panel');
    await shoot(page, 'workflows');
    await follow(page, 'research');
    await field(page, 'Message').fill('Should we sell tea?');
    await press(page, 'Run');
    await see(node(page, 'analyses'), 'running 0/2');
    await see(node(page, 'legal'), 'skipped');
    await node(page, 'plan').click();
    await see(page.getByRole('region', { name: 'plan', exact: true }), 'demand');
    await shoot(page, 'workflow');
    analysis.open();
    await see(node(page, 'report'), 'completed');

    await client.query({ agent: 'panel', content: 'Tea or coffee?' });
    await page.goto('/studio/workflows/view/panel');
    await field(page, 'Recent runs').selectOption({ index: 1 });
    await see(node(page, 'speaker-2'), 'completed ×2');
    await shoot(page, 'workflow-debate');
  });

  it('the editor builds a workflow by dragging, wiring and typing, keeps it over a reload, and exports one that runs', async () => {
    const { page, config, upstream } = await open('workflows/editor');
    const canvas = page.locator('.react-flow__pane');
    const part = (name: string) => page.getByRole('button', { name: `Add ${name}` });
    await field(page, 'Workflow name').fill('review');
    await shoot(page, 'editor-empty');
    await part('planner').dragTo(canvas, { targetPosition: { x: 260, y: 90 } });
    await part('lawyer').dragTo(canvas, { targetPosition: { x: 160, y: 260 } });
    await wire(page, 'planner', 'lawyer');
    await node(page, 'lawyer').click();
    await field(page, 'Input').selectOption('fields');
    await field(page, 'Value of field_1').fill('steps.planner.structured.angels');
    await see(node(page, 'lawyer'), '1 problem');
    await see(page.getByRole('list', { name: 'Problems' }), 'Did you mean "angles"?');
    await shoot(page, 'editor-problem');
    await field(page, 'Value of field_1').fill('steps.planner.structured.angles');
    await field(page, 'Condition').pressSequentially("input != '${HOME}'");

    await part('editor').press('Enter');
    await page.getByRole('checkbox', { name: 'lawyer' }).check();
    await wire(page, 'editor', 'planner');
    await see(page, 'These need each other');
    await press(page, 'Undo');
    await gone(page, 'These need each other');
    await wire(page, 'planner', 'editor');
    await page.getByRole('group', { name: 'Edge from planner to editor' }).press('Enter');
    await page.keyboard.press('Delete');
    await part('get_order').click();
    await node(page, 'get_order').click();
    await page.keyboard.press('Delete');
    await node(page, 'planner').click();
    await field(page, 'Node name').fill('first-plan');
    await field(page, 'Node name').press('Enter');
    await node(page, 'first-plan').waitFor();

    await page.reload();
    const drawn = await exported(page);
    await shoot(page, 'editor-yaml');
    expect(drawn.review.graph).toEqual({
      'first-plan': { agent: 'planner' },
      lawyer: {
        agent: 'lawyer',
        needs: ['first-plan'],
        input: { field_1: "steps['first-plan'].structured.angles" },
        when: "input != '$${HOME}'",
      },
      editor: { agent: 'editor', needs: ['lawyer'] },
    });
    const pasted = await startGateway({
      config: { ...config, auth: {}, agents: { ...agents, ...drawn } },
      env: { LIMIT: '9s' },
    });
    cleanUps.push(() => pasted.close());
    expect((await pasted.query({ agent: 'review', content: 'Go.' })).data.content).toBe('The editor agrees.');
    expect(upstream.requests[1].messages.at(-1).content).toContain('{"field_1":["price","demand"]}');
  });

  it('the editor loses no field of an existing graph, pipeline or debate', async () => {
    const { page } = await open('workflows/view/research');
    await follow(page, 'Edit');
    await node(page, 'analyses').click();
    await see(page.getByRole('status'), 'Valid');
    await shoot(page, 'editor');
    await field(page, 'Items at once').fill('8');
    const research = structuredClone(agents.research);
    research.graph.analyses.concurrency = 8;
    expect(await exported(page)).toEqual({ research });
    await press(page, 'Discard draft');
    await page.reload();
    expect(await exported(page)).toEqual({ research: agents.research });

    await page.goto('/studio/workflows/editor?from=panel');
    await press(page, 'Add analyst');
    await press(page, 'Earlier');
    expect(await exported(page)).toEqual({
      panel: { debate: { ...agents.panel.debate, agents: ['lawyer', 'analyst', 'editor'] } },
    });

    await page.goto('/studio/workflows/editor?from=answer');
    await press(page, 'Turn into a graph');
    expect((await exported(page)).answer.graph.editor).toEqual({ agent: 'editor', needs: ['lawyer', 'planner'] });
  });
});
