import { openShop } from '../telemetry/shop.js';
import { evaluate } from './harness.js';

it('counts the calls, tokens and cost of rehearsals and judges, and none of their runs', async () => {
  const { gateway, ask, scrape, metric } = await openShop({ model: { retries: 0 } });
  const { run_id } = (await ask('hello')).body.data;
  const cases = ['clerk', 'pay', 'fail'].map((input) => ({ input, expected_output: 'shipped' }));
  const { report } = await evaluate(gateway, { cases, judge: 'main', run_writes: true });
  expect(report).toMatchObject({ passed: 2, failed: 1, input_tokens: 60, judge_usage: { input_tokens: 20 } });
  await gateway.call('POST', `/runs/${run_id}/rerun`);

  expect((await scrape()).match(/^agent_gateway_(run|stage)_duration_seconds_count.*/gm)).toEqual([
    'agent_gateway_run_duration_seconds_count{agent="orders",status="completed"} 1',
  ]);
  expect(await metric('unknown_writes_total')).toBe(0);
  expect(await metric('tool_duration_seconds_count{tool="pay",status="unknown"}')).toBe(1);
  expect(await metric('tokens_total{agent="orders",model="small",direction="input"}')).toBe(60);

  const { runs, agents, latencies } = (await gateway.get('/insights/overview')).data;
  expect(runs.total).toMatchObject({ calls: 1, errors: 0, input_tokens: 100, cost: 0.0002 });
  expect(agents.map(({ name, total }: any) => [name, total.calls, total.input_tokens])).toEqual([
    ['orders', 1, 80],
    ['evaluation-judge', 0, 20],
  ]);
  expect(latencies[0]).toMatchObject({ kind: 'run', count: 1 });
});
