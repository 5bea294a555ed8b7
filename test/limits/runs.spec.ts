import { ScriptedModel } from '../../src/testing/index.js';
import { backend, Conversation, keyed, model, outage, refusal, start, tool } from '../promises/harness.js';
import { until } from '../support/client.js';
import { startGateway } from '../support/gateway.js';
import { hasten } from './support.js';

it('runs the first 128 calls of a step, and tells a model of your own that it made too many', async () => {
  const own = new ScriptedModel('main', [{ toolCalls: Array(129).fill({ name: 'lookup' }) }, 'Done.']);
  const config = {
    tools: { lookup: tool('lookup', 'GET') },
    agents: { main: { instructions: 'Help.', tools: ['lookup'] } },
  };
  const gateway = await startGateway({ config, models: [own] });
  await gateway.query({ content: 'Look them all up.' }).finally(gateway.close);

  expect(backend.ledger).toHaveLength(128);
  expect(JSON.stringify(own.requests[1]!.messages.at(-1))).toContain('at most 128 calls');
});

it('fails a background run that still finds no model after background.max_wait', async () => {
  const models = { main: model({ breaker: { failures: 1, reset: '1h' } }) };
  const gateway = await start({}, { models, background: { max_wait: '1ms' } });
  await gateway.query(new Conversation().message(outage));
  const answer = await gateway.post('/agent/runs', { ...new Conversation().message('Never asked.'), wait_seconds: 30 });

  expect([refusal(answer), answer.data.status]).toEqual(['503 upstream_unavailable', 'failed']);
});

it('fails a run whose answer takes more than 1 s to check', async () => {
  // Each level doubles the work.
  const twice = (level: number) => ({ allOf: Array(2).fill({ $ref: `#/$defs/${level + 1}` }) });
  const $defs = { ...Array.from({ length: 50 }, (_, level) => twice(level)), 50: { type: 'object' } };
  const gateway = await start({});
  const answer = await gateway.query({
    ...new Conversation().message('{}'),
    output_schema: { $ref: '#/$defs/0', $defs },
  });

  expect([refusal(answer), answer.body.message]).toEqual(['422 invalid_output', expect.stringContaining('1000 ms')]);
});

it('finds a run by the trace ids of its latest 4 retries', async () => {
  const [gateway, body, { headers }] = [await start({}), new Conversation().message(outage), keyed()];
  const traces = ['1', '2', '3', '4', '5', '6'].map((digit) => digit.repeat(32));
  for (const id of traces)
    await gateway.query(body, { headers: { ...headers, traceparent: `00-${id}-${'a'.repeat(16)}-01` } });
  const found = traces.map(async (id) => (await gateway.get(`/runs?trace_id=${id}`)).data.items.length);

  expect(await Promise.all(found)).toEqual([1, 0, 1, 1, 1, 1]);
});

it("gives an evaluation's judge 120 s", async () => {
  const generate = ({ signal }: any) =>
    new Promise<never>((_resolve, reject) => signal.addEventListener('abort', reject));
  const models = [new ScriptedModel('main', ['Yes.']), { name: 'judge', contextWindow: 128_000, generate }];
  const gateway = await startGateway({ config: { agents: { main: { instructions: 'Help.' } } }, models });
  hasten(120_000);
  const cases = [{ input: 'Has it shipped?', expected_output: 'Yes.' }];
  const { id } = (await gateway.post('/evaluations', { cases, match: 'exact', judge: 'judge' })).data;
  const result = await until(async () => (await gateway.get(`/evaluations/${id}/cases`)).data.items[0]).finally(
    gateway.close,
  );

  expect(result).toMatchObject({ status: 'passed', judge_error: expect.stringMatching(/\w/) });
});
