import { ScriptedModel } from '../../src/testing/index.js';
import { backend, Conversation, model, outage, refusal, start, tool } from '../promises/harness.js';
import { startGateway } from '../support/gateway.js';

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
