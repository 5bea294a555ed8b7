import { setTimeout as sleep } from 'node:timers/promises';
import { bigRefund, closeAll, startShop } from '../access/harness.js';
import { hang, hold, lookUp, useShop } from '../api/shop.js';
import { type Client, until } from '../support/client.js';
import { spawnGateway } from '../support/gateway.js';
import { describeOnRedis, redisStore, stores } from '../support/stores.js';

afterEach(closeAll);

const timeline = async (client: Client, id: string) => (await client.get(`/runs/${id}/timeline`)).data;
const outline = ({ steps }: any) =>
  steps.map(({ depth, kind, name, status }: any) => `${'  '.repeat(depth)}${kind} ${name} ${status}`);
const endOf = (step: any) => step.start_ms + step.duration_ms;
const sumOf = (parts: any) => Object.values<number>({ ...parts, scaled: 0 }).reduce((a, b) => a + b);
const reporting = (prompt_tokens: number) => ({ usage: { prompt_tokens, completion_tokens: 5 } });

describe.each(stores)('on the $name store', (store) => {
  const shop = useShop(store, {
    boss: { tools: ['orders'] },
    flow: { instructions: undefined, tools: undefined, pipeline: ['orders', 'boss'] },
    polite: { fallback_reply: 'Later.' },
    forgetful: { model: 'small' },
  });
  const ask = async (body: object) => timeline(shop.gateway, (await shop.gateway.query(body)).data.run_id);

  it('shows thought, action and observation in turn, masked, with what each prompt was spent on', async () => {
    const session_id = 'plain';
    await shop.gateway.query({ session_id, content: 'An earlier question.' });
    shop.serve = () => '{"status":"shipped","phone":"13800001111"}';
    const slowly = async () => (await sleep(50), { text: 'Shipped.', ...reporting(333) });
    shop.script({ ...lookUp(), reasoning: 'I must look.', ...reporting(200) }, slowly);
    const shown = await ask({ session_id, content: 'Where is it? email: a@b.example' });
    const [first, tool, second] = shown.steps;

    expect(outline(shown)).toEqual(['model main ok', 'tool get_order ok', 'model main ok']);
    expect(shown).toMatchObject({ question: 'Where is it? email: ***', masked: ['question'] });
    expect(first).toMatchObject({ start_ms: 0, thinking: 'I must look.', masked: [], usage: { input_tokens: 200 } });
    expect(tool).toMatchObject({ arguments: '{"order_id":"12345"}', masked: ['result'] });
    expect(tool.result).toBe('{"status":"shipped","phone":"***"}');
    expect([second.start_ms, second.duration_ms >= 49]).toEqual([endOf(tool), true]);
    expect(endOf(second)).toBeLessThanOrEqual(shown.duration_ms);
    expect([sumOf(first.prompt), sumOf(second.prompt), first.prompt.tool_results]).toEqual([200, 333, 0]);
    const spent = Object.keys(second.prompt).filter((part) => second.prompt[part]);
    expect(spent).toEqual(['instructions', 'tool_definitions', 'history', 'tool_results', 'question', 'scaled']);
    expect(first.prompt.history).toBeGreaterThan(0);
  });

  it('nests stages and sub-agents', async () => {
    shop.script('First.', { calls: [{ name: 'orders', arguments: { input: 'Look.' } }] }, lookUp(), 'Done.');
    const shown = await ask({ agent: 'flow', content: 'Go.' });
    expect(outline(shown)).toEqual([
      'stage orders ok',
      '  model main ok',
      'stage boss ok',
      '  model main ok',
      '  tool orders ok',
      '    stage orders ok',
      '      model main ok',
      '      tool get_order ok',
      '      model main ok',
      '  model main ok',
    ]);
    for (const step of shown.steps.filter(({ parent_id }: any) => parent_id)) {
      const parent = shown.steps.find(({ id }: any) => id === step.parent_id);
      expect([step.start_ms >= parent.start_ms, endOf(step) <= endOf(parent)]).toEqual([true, true]);
    }
    expect(shown.steps[2].usage.input_tokens).toBe(40);
  });

  it('shows the model call that ended a run, also in a stage, and also after a retry', async () => {
    const body = { session_id: 'failing', content: 'Hello' };
    shop.script(lookUp(), { status: 500 });
    const failed = await ask(body);
    expect(outline(failed)).toEqual(['model main ok', 'tool get_order ok', 'model main error']);
    expect(failed.steps[2].error).toMatch(/^upstream_unavailable: .*500/);
    expect(outline(await ask({ agent: 'flow', content: 'Go.' }))).toEqual(['stage orders error', '  model main error']);
    expect(outline(await ask({ agent: 'polite', content: 'Go.' }))).toEqual(['model main error']);
    shop.script('Back.');
    expect(outline(await ask(body)).slice(2)).toEqual(['model main error', 'wait retry ok', 'model main ok']);
  });

  it('shows a call under way, and the wait for a turn behind it', async () => {
    const held = hold('First.');
    shop.script(held, 'Second.');
    const start = async (content: string) =>
      (await shop.gateway.query({ session_id: 'line', content, wait_seconds: 0 })).data.run_id;
    const first = await start('One');
    await held.reached;
    const second = await start('Two');
    expect(outline(await timeline(shop.gateway, first))).toEqual(['model main running']);
    const waiting = await timeline(shop.gateway, second);
    expect([waiting.question, outline(waiting)]).toEqual(['Two', ['wait turn running']]);
    held.release.open();
    await until(async () => (await shop.gateway.get(`/runs/${second}`)).data.status === 'completed');
    const shown = await timeline(shop.gateway, second);
    expect(outline(shown)).toEqual(['wait turn ok', 'model main ok']);
    expect(shown.steps[1].start_ms).toBe(endOf(shown.steps[0]));
  });

  it('shows the wait for an approval, and who ended it', async () => {
    const gateway = await startShop({ env: await store.env() });
    const { run_id, pending } = (await gateway.query({ content: bigRefund })).data;
    const during = ['model main ok', 'wait approval pending', 'tool refund pending'];
    expect(outline(await timeline(gateway, run_id))).toEqual(during);
    await gateway.with({ 'x-user-id': 'boss' }).post(`/approvals/${pending[0].id}`, { decision: 'approve' });
    const shown = await timeline(gateway, run_id);
    expect(outline(shown)).toEqual(['model main ok', 'wait approval approved', 'tool refund ok', 'model main ok']);
    expect(shown.steps[1].decided_by).toBe('boss');
  });

  it('gives as a context what the next turn sends, and counts a summary only for the runs that had it', async () => {
    const session_id = 'long';
    const runs: string[] = [];
    const context = async () => (await shop.gateway.get('/sessions/long/context')).data;
    const turn = async (content: string) =>
      runs.push((await shop.gateway.query({ session_id, agent: 'forgetful', content })).data.run_id);
    shop.script({ text: 'Noted.', ...reporting(1000) });
    do await turn(`Turn ${runs.length}. ${'word '.repeat(150)}`);
    while (!(await context()).summary);
    const { messages, instructions, prompt, context_window } = await context();
    await turn('And now?');

    const [system, ...history] = shop.prompt.slice(0, -1);
    const wordsOf = (all: any[]) => all.flatMap(({ content }) => content.split(/\s+/)).join(' ');
    expect(wordsOf(messages)).toBe(wordsOf(history));
    expect([instructions, context_window, prompt.summary > 0]).toEqual([system.content, 2000, true]);
    const shown = await Promise.all(runs.slice(-3).map((id) => timeline(shop.gateway, id)));
    expect(shown.map(({ steps }) => steps.at(-1).prompt.summary > 0)).toEqual([false, true, true]);
    expect(outline(shown[1])).toEqual(['model summary ok', 'model small ok']);
  });

  it('lists each session once, the latest to be used first', async () => {
    const gateway = await startShop({ env: await store.env() });
    for (const session_id of ['a', 'b', 'c', 'a']) {
      await gateway.query({ session_id, content: 'x'.repeat(201) });
      await sleep(2);
    }
    const first = (await gateway.get('/sessions?limit=2')).data;
    const second = (await gateway.get(`/sessions?limit=2&cursor=${first.next_cursor}`)).data;
    expect([...first.items, ...second.items].map(({ session_id }) => session_id)).toEqual(['a', 'c', 'b']);
    expect(first.items[0]).toMatchObject({ agent: 'orders', status: 'completed', question: 'x'.repeat(200) });
  });
});

describe('with a knowledge base', () => {
  const shop = useShop();

  it('shows the look-up, and its passages in the prompt and its time in the overview', async () => {
    const config = {
      ...shop.config({ informed: { knowledge: ['policies'], retrieval: 'prefetch' } }),
      knowledge: { policies: {} },
    };
    const gateway = await shop.start({ config });
    const documents = [{ id: 'returns', title: 'Returns', text: 'Refunds take five days.' }];
    const { status } = await gateway.post('/knowledge/policies/documents', { documents });
    expect([status, gateway.logs.filter(({ level }) => level === 'error')]).toEqual([200, []]);
    const { run_id } = (await gateway.query({ agent: 'informed', content: 'How long do refunds take?' })).data;
    const { steps } = await timeline(gateway, run_id);
    expect(steps).toMatchObject([
      { kind: 'retrieval', status: 'ok', result: expect.stringContaining('five days') },
      { kind: 'model', start_ms: endOf(steps[0]), prompt: { tool_results: 0 } },
    ]);
    expect(steps[1].prompt.passages).toBeGreaterThan(0);
    const { latencies, time_spent } = (await gateway.get('/insights/overview?agent=informed')).data;
    expect([latencies.at(-1).count, time_spent.retrieval_ms > 0]).toEqual([1, true]);
  });
});

describeOnRedis('when a replica dies', () => {
  const shop = useShop(redisStore);

  it('shows the time until another took over as a recovery', async () => {
    const options = { config: { ...shop.config(), sessions: { lease: '1s' } }, env: await redisStore.env() };
    const doomed = await spawnGateway(options);
    const hung = hang();
    shop.script(lookUp(), hung, 'Shipped.');
    const { run_id } = (await doomed.query({ content: 'Where is it?', wait_seconds: 0 })).data;
    await hung.reached.finally(doomed.close);
    const heir = await shop.start(options);
    await until(async () => (await heir.get(`/runs/${run_id}`)).data.status === 'completed');
    const shown = await timeline(heir, run_id);
    expect(outline(shown)).toEqual(['model main ok', 'tool get_order ok', 'wait recovery ok', 'model main ok']);
    expect(shown.steps[3].start_ms).toBe(endOf(shown.steps[2]));
  });
});
