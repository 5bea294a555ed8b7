import type { Turn } from '../../src/index.js';
import { Gate } from '../support/backend.js';
import { until } from '../support/client.js';
import { stores } from '../support/stores.js';
import { calls, decide, inTurn, outage, scene, setUp, stepsOf, toolsOf, using } from './harness.js';

const branches = `
  flow:
    graph:
      plan: { agent: plan }
      left: { agent: left, needs: plan }
      right: { agent: right, needs: plan }
      all: { agent: all, needs: [left, right] }`;
const parts = () => ({ plan: 'Plan.', left: using(['refund']), right: using(['payout']), all: 'Done.' });

describe.each(stores)('on the $name store', (store) => {
  it('repeats no node or write after an approval in one branch and kills before and after it', async () => {
    const gate = new Gate();
    const { spawn, requests, ledger } = await scene({
      store,
      agents: branches,
      parts: { ...parts(), all: gate.before('Done.') },
      more: { sessions: { lease: '2s' } },
    });
    const first = await spawn();
    const waiting = (await first.query({ content: 'Go.' })).data;
    expect(stepsOf(waiting)).toEqual(['plan completed', 'left completed', 'right running']);
    await first.close();

    const second = await spawn();
    const deciding = decide(second, waiting.pending[0]).catch(() => 'cut off');
    await gate.reached;
    await second.close();
    expect(await deciding).toBe('cut off');
    gate.open();

    const { data } = await decide(await spawn(), waiting.pending[0]);
    expect([data.run_id, data.content, ledger()]).toEqual([waiting.run_id, 'Done.', ['refund', 'payout']]);
    expect(['plan', 'left', 'right', 'all'].map((name) => requests(name).length)).toEqual([1, 2, 2, 2]);
  }, 180_000);

  it('is continued by a retry from the stage that failed', async () => {
    const { ask, upstream, ledger } = await setUp({
      store,
      agents: branches,
      parts: { ...parts(), right: inTurn(outage, 'Right.') },
    });
    const failed = (await ask()).data;
    expect(stepsOf(failed)).toEqual(['plan completed', 'left completed', 'right failed']);
    expect((await ask()).data).toMatchObject({ run_id: failed.run_id, content: 'Done.' });
    expect([ledger(), upstream.requests.length]).toEqual([['refund'], 6]);
  });

  it('takes the approvals of a fan-out in any order', async () => {
    const { ask, gateway, backend } = await setUp({
      store,
      agents: `flow: { graph: { pay: { tool: payout, for_each: '[1, 2, 3]', input: { order: item }, concurrency: 2, on_error: continue } } }`,
    });
    const ordersOf = ({ pending }: any) => pending.map((approval: any) => approval.arguments.order);
    let run = (await ask()).data;
    expect(ordersOf(run)).toEqual([1, 2]);
    run = (await decide(gateway, run.pending[1], 'deny')).data;
    expect(ordersOf(run)).toEqual([1, 3]);
    run = (await decide(gateway, run.pending[1])).data;
    run = (await decide(gateway, run.pending[0])).data;
    expect(run.structured.items.map(({ status }: any) => status)).toEqual(['completed', 'failed', 'completed']);
    expect(backend.ledger.map(({ args }) => args.order)).toEqual([3, 1]);
  });

  it('withdraws the approval of a stage that has failed', async () => {
    const { ask, gateway, ledger } = await setUp({
      store,
      agents: `
        flow: { graph: { inner: { agent: inner, on_error: continue }, pay: { tool: payout, needs: inner, input: { order: '2' } } } }
        inner: { graph: { pay: { tool: payout, input: { order: '1' } }, bad: { agent: bad } } }`,
      parts: { bad: outage },
    });
    const { pending, run_id: id } = (await ask()).data;
    expect(pending).toMatchObject([{ arguments: { order: 2 } }]);
    expect((await decide(gateway, { id: `${id}-0` })).body.error).toBe('approval_decided');
    expect([(await decide(gateway, pending[0])).data.status, ledger()]).toEqual(['completed', ['payout']]);
  });
});

describe('a retry of a failed workflow', () => {
  it("asks anew for a tool node's approval that the failure withdrew", async () => {
    const { ask, gateway, ledger } = await setUp({
      agents: 'flow: { graph: { pay: { tool: payout }, a: { agent: a } } }',
      parts: { a: inTurn(outage, 'A.') },
    });
    expect((await ask()).status).toBe(503);
    const { pending } = (await ask()).data;
    expect([pending.length, ledger()]).toEqual([1, []]);
    expect([toolsOf((await decide(gateway, pending[0])).data), ledger()]).toEqual([
      ['payout not_run', 'payout ok'],
      ['payout'],
    ]);
  });

  it.each([
    ['lookup', 500, 200, 2],
    ['refund', 500, 422, 1],
    ['refund', 400, 422, 1],
  ])('after %s answered %d is a %d, with %d calls in all', async (tool, refusal, status, count) => {
    let answered = 0;
    const { ask, ledger } = await setUp({
      agents: `flow: { graph: { node: { tool: ${tool} } } }`,
      backend: () => ({ status: answered++ ? 200 : refusal }),
    });
    expect((await ask()).body.error).toBe('workflow_failed');
    expect([(await ask()).status, ledger().length]).toEqual([status, count]);
  });

  it('is not made, and the next turn is told what had been written', async () => {
    const { ask, requests } = await setUp({
      agents: 'flow: { pipeline: [a] }',
      parts: { a: inTurn(calls(['refund']), outage, 'A.') },
    });
    await ask();
    expect((await ask('Something else.')).status).toBe(200);
    expect(JSON.stringify(requests('a').at(-1))).toContain('These tools had been called: refund (ok).');
  });
});

it('waits for a write in flight in another branch before it fails', async () => {
  const gate = new Gate();
  const { ask, gateway } = await setUp({
    agents: 'flow: { graph: { pay: { tool: refund }, a: { agent: a } } }',
    parts: { a: () => gate.reached.then(() => outage) },
    backend: gate.pass,
  });
  const asked = ask();
  await until(() => gateway.logs.some(({ error }) => error === 'upstream_unavailable'));
  gate.open();
  const { status, data } = await asked;
  expect([status, toolsOf(data)]).toEqual([503, ['refund ok']]);
});

describe('an approval that waits while the workflow is changed', () => {
  async function approveAfter(before: string | object, after: string | object, which = 0) {
    const { gateway, ask, start, ledger } = await setUp({ agents: before, parts: parts() });
    const { pending } = (await ask()).data;
    await gateway.close();
    const { body } = await decide(await start(after), pending[which]);
    return [body.error ?? body.data.status, ledger().includes('payout')];
  }
  const paying = (name: string, revision?: number) => ({
    flow: { revision, tools: ['payout'], reply: async (turn: Turn) => (await turn.call(name, 'payout', {})).text },
  });
  const each = (concurrency: number) =>
    `flow: { graph: { pay: { tool: payout, for_each: '[1, 2]', concurrency: ${concurrency} } } }`;

  it.each([
    ['its wiring', branches, branches.replace('[left, right]', 'right')],
    [
      'a workflow inside it',
      '{ flow: { pipeline: [inner] }, inner: { pipeline: [right] } }',
      '{ flow: { pipeline: [inner] }, inner: { pipeline: [right, all] } }',
    ],
    ['it is no workflow any more', branches, 'flow: { instructions: You are right., tools: [payout] }'],
    ['it has become one', 'flow: { instructions: You are right., tools: [payout] }', branches],
    ['its revision', paying('pay', 1), paying('pay', 2)],
    ['the steps of a reply without a revision', paying('pay'), paying('renamed')],
  ])('is not run: %s', async (_what, before, after) => {
    expect(await approveAfter(before, after)).toEqual(['workflow_changed', false]);
  });

  it('is not run when the workflow no longer comes to it', async () => {
    expect(await approveAfter(each(2), each(1), 1)).toEqual(['workflow_changed', false]);
  });

  it('holds when only tuning and wording have changed', async () => {
    const tuned = `${branches}\n    timeout: 5m\n  all: { instructions: You are all. Be brief. }`;
    expect(await approveAfter(branches, tuned)).toEqual(['completed', true]);
  });
});
