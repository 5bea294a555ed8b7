import { Span } from '../../src/core/tracing.js';
import { chartsOf } from '../../src/insights/overview.js';
import { Tally } from '../../src/insights/tally.js';
import { maxToolLabels, Metrics } from '../../src/observability/metrics.js';
import { readTraceContext } from '../../src/observability/trace-context.js';
import { Gate } from '../support/backend.js';
import { until } from '../support/client.js';
import { openShop } from './shop.js';

describe('/metrics', () => {
  it('counts runs, stages, model calls, tools, tokens and cost once each', async () => {
    const { ask, metric } = await openShop();
    const { body } = await ask('clerk');
    expect(body.data.usage).toMatchObject({ input_tokens: 40, output_tokens: 20 });

    expect(await metric('run_duration_seconds_count{agent="orders",status="completed"}')).toBe(1);
    expect(await metric('stage_duration_seconds_count{agent="clerk",status="completed"}')).toBe(1);
    expect(await metric('model_duration_seconds_count{model="small",task="chat",status="ok"}')).toBe(4);
    expect(await metric('tool_duration_seconds_count{tool="lookup",status="ok"}')).toBe(1);
    for (const agent of ['orders', 'clerk']) {
      expect(await metric(`tokens_total{agent="${agent}",model="small",direction="input"}`)).toBe(20);
      expect(await metric(`cost_total{agent="${agent}",model="small"}`)).toBeCloseTo(body.data.usage.cost / 2, 12);
    }
  });

  it('times the first token of a stream', async () => {
    const { gateway, metric } = await openShop();
    await (
      await fetch(`${gateway.url}/agent/stream`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: '{"content":"hello"}',
      })
    ).text();
    expect(await metric('model_first_token_seconds_count{model="small"}')).toBe(1);
  });

  it('tells failures, fallback replies, refusals and writes of unknown outcome apart', async () => {
    const { ask, upstream, metric } = await openShop({
      agents: { clerk: { fallback_reply: 'Busy.' } },
      model: { retries: 0 },
    });
    expect(await metric('unknown_writes_total')).toBe(0);
    await ask('pay');
    const failed = await ask('fail');
    await ask('');
    upstream.handler = () => ({ status: 503 });
    await ask('hello', { agent: 'clerk' });

    expect(await metric('unknown_writes_total')).toBe(1);
    expect(await metric('run_duration_seconds_count{agent="orders",status="failed"}')).toBe(1);
    expect(await metric('run_duration_seconds_count{agent="clerk",status="degraded"}')).toBe(1);
    expect(await metric(`error_replies_total{error="${failed.body.error}"}`)).toBe(1);
    expect(await metric('error_replies_total{error="invalid_request"}')).toBe(1);
  });

  it('shows breakers, queues and approvals as they are now', async () => {
    const { ask, upstream, metric } = await openShop({
      model: { retries: 0, breaker: { failures: 1 }, max_concurrency: 1 },
    });
    await ask('refund');
    expect([await metric('approvals_pending'), await metric('breaker_open{kind="model",name="main"}')]).toEqual([1, 0]);

    const gate = new Gate();
    upstream.handler = gate.before({ status: 503 });
    const asked = [ask('one'), ask('two')];
    await until(async () => (await metric('model_calls_waiting{model="main"}')) === 1);
    expect([await metric('model_calls_active{model="main"}'), await metric('runs_active')]).toEqual([1, 2]);
    gate.open();
    await Promise.all(asked);
    expect(await metric('breaker_open{kind="model",name="main"}')).toBe(1);
  });

  it('gains no series from what callers send', async () => {
    const { ask, gateway, scrape } = await openShop();
    const visit = async (who: string) => {
      await ask('lookup', { user_id: who, session_id: who });
      await ask('hello', { agent: who });
      await gateway.call('GET', `/${who}`);
      return (await scrape()).match(/^agent_gateway_\S+/gm);
    };
    expect(await visit('ann')).toEqual(await visit('bob'));
  });

  it('names only so many tools', async () => {
    const metrics = new Metrics();
    const scope = { tenant: 't', sessionId: 's', runId: 'r', agent: 'a' };
    for (let tool = 0; tool < maxToolLabels + 2; tool++)
      new Span(metrics, scope, { kind: 'tool', tool: `t${tool}`, callId: '' }, readTraceContext('', '')).end({
        status: 'ok',
      });
    const counts = (await metrics.read({ breakers: [], queues: [], runningRuns: 0 })).match(
      /^agent_gateway_tool_duration_seconds_count.*/gm,
    );
    expect(counts).toHaveLength(maxToolLabels + 1);
    expect(counts?.at(-1)).toMatch(/tool="\(other\)".* 2$/);
  });

  it('counts the tokens that caption a document, and no search for it', async () => {
    const [metrics, tally] = [new Metrics(), new Tally()];
    const scope = { tenant: 't', sessionId: '', runId: '', agent: '' };
    for (const tracer of [metrics, tally]) {
      const reading = new Span(tracer, scope, { kind: 'retrieval', base: 'policies' }, readTraceContext('', ''));
      reading.child({ kind: 'model', model: 'eye', provider: 'p' }).end({ usage: { inputTokens: 7, outputTokens: 1 } });
      reading.end({});
    }
    const text = await metrics.read({ breakers: [], queues: [], runningRuns: 0 });
    expect(text).toContain('model="eye",direction="input"} 7');
    expect(text).not.toContain('base="policies"');
    const { agents, latencies } = chartsOf([{ start: 0, rows: new Map(tally.take()).get('t')! }], () => true);
    expect(agents).toMatchObject([{ name: '(ingestion)', total: { input_tokens: 7 } }]);
    expect(latencies.at(-1)).toMatchObject({ kind: 'retrieval', count: 0 });
  });

  it('needs the metrics or the admin role, unless it is made public', async () => {
    const keys = ['metrics', 'admin', 'invoke'].map((role) => ({ key: role, roles: [role] }));
    const statusOf = async ({ url }: { url: string }, key?: string, path = '/metrics') =>
      (await fetch(url + path, { headers: key ? { authorization: `Bearer ${key}` } : {} })).status;
    const { gateway } = await openShop({ config: { auth: { keys } } });
    const statuses = await Promise.all(['metrics', 'admin', 'invoke', undefined].map((key) => statusOf(gateway, key)));
    expect(statuses).toEqual([200, 200, 403, 401]);
    expect(await statusOf(gateway, 'metrics', '/runs')).toBe(403);

    const open = await openShop({ config: { auth: { keys }, metrics: { public: true } } });
    expect(await statusOf(open.gateway)).toBe(200);
  });
});
