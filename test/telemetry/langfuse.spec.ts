import { loadSettings } from '../../src/config/settings.js';
import { maxContentCharacters } from '../../src/observability/span-content.js';
import { until } from '../support/client.js';
import { startCollector } from '../support/collector.js';
import { closedLater, openShop } from './shop.js';

const keys = { LANGFUSE_PUBLIC_KEY: 'pk-lf-1', LANGFUSE_SECRET_KEY: 'sk-lf-2' };
const capture = { OTEL_INSTRUMENTATION_GENAI_CAPTURE_CONTENT: 'span_only' };

/** The OpenTelemetry SDK reads its variables from the process. */
function setVariables(variables: Record<string, string>) {
  Object.assign(process.env, variables);
  closedLater({ close: () => Object.keys(variables).forEach((name) => delete process.env[name]) });
  return variables;
}

async function exported(question: string, { env = {}, headers = {}, ...options }: any = {}) {
  const langfuse = closedLater(await startCollector('http/protobuf'));
  const { gateway } = await openShop({ env: { ...keys, LANGFUSE_HOST: `${langfuse.url}/`, ...env }, ...options });
  await gateway.with(headers).query({ content: question, user_id: 'ann', session_id: 's1' });
  await gateway.close();
  await until(() => langfuse.spans.length);
  const attributesOf = (name: string) => langfuse.spans.findLast((span) => span.name === name)!.attributes as any;
  return { ...langfuse, attributesOf };
}

describe('Langfuse', () => {
  it("gets a run's spans under its own credentials, with each token counted once and no content", async () => {
    const collector = closedLater(await startCollector('http/protobuf'));
    const env = setVariables({ OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_EXPORTER_OTLP_HEADERS: 'x-key=other' });
    const { requests, spans } = await exported('lookup', { env });

    const authorization = `Basic ${btoa('pk-lf-1:sk-lf-2')}`;
    expect(requests).toMatchObject([
      { path: '/api/public/otel/v1/traces', headers: { authorization, 'x-langfuse-ingestion-version': '4' } },
    ]);
    expect(requests[0]!.headers['x-key']).toBeUndefined();
    expect(requests[0]!.text).not.toMatch(/shipped|Help with/);
    expect(spans.map(({ name, attributes }) => [name, attributes['gen_ai.usage.input_tokens']])).toEqual([
      ['chat small', 10],
      ['execute_tool lookup', undefined],
      ['chat small', 10],
      ['invoke_agent orders', undefined],
    ]);
    for (const { attributes } of spans)
      expect(attributes).toMatchObject({ 'gen_ai.conversation.id': 's1', 'user.id': 'ann' });
    await until(() => collector.spans.length === 6);
    expect(collector.requests[0]!.headers).toMatchObject({ 'x-key': 'other' });
    expect(collector.requests[0]!.headers.authorization).toBeUndefined();
  });

  it("takes a run for the root of its trace, since it is not sent the caller's span", async () => {
    const traceparent = `00-${'1'.repeat(32)}-${'2'.repeat(16)}-01`;
    const { spans } = await exported('clerk', { headers: { traceparent } });
    for (const flag of ['langfuse.internal.as_root', 'langfuse.internal.is_app_root'])
      expect(spans.filter(({ attributes }) => attributes[flag])).toMatchObject([{ name: 'invoke_agent orders' }]);
  });

  it.each([
    [keys, /LANGFUSE_HOST.*address/],
    [{ LANGFUSE_BASE_URL: 'http://localhost:3000', LANGFUSE_PUBLIC_KEY: 'pk' }, /LANGFUSE_SECRET_KEY.*needs both/],
    [{ OTEL_INSTRUMENTATION_GENAI_CAPTURE_CONTENT: 'yes' }, /NO_CONTENT, SPAN_ONLY/],
  ])('stops start-up for %j', (env, message) => {
    expect(() => loadSettings({ env, config: {}, requireModel: false })).toThrow(message);
  });

  it('slows no run while it is stalled, and counts the spans that found no room', async () => {
    setVariables({ OTEL_BSP_MAX_QUEUE_SIZE: '4' });
    const langfuse = Object.assign(closedLater(await startCollector('http/protobuf')), { stalled: true });
    const { ask, metric } = await openShop({ env: { ...keys, LANGFUSE_HOST: langfuse.url } });
    closedLater(langfuse);
    for (let turn = 0; turn < 3; turn++) expect((await ask('lookup')).status).toBe(200);
    expect(await metric('telemetry_dropped_total{destination="langfuse"}')).toBeGreaterThanOrEqual(4);
  });
});

it('exports no span for an address that is only meant for metrics', () => {
  const env = { OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: 'http://localhost:4318/v1/metrics' };
  expect(loadSettings({ env, config: {}, requireModel: false }).telemetry.otlp).toBe(false);
});

describe('captured content', () => {
  it('is exported, masked, when asked for', async () => {
    const { attributesOf, requests } = await exported('lookup', { env: capture });
    const chat = attributesOf('chat small');
    expect(JSON.parse(chat['gen_ai.system_instructions'])).toEqual([{ type: 'text', content: 'Help with orders.' }]);
    expect(JSON.parse(chat['gen_ai.input.messages']).map(({ role }: any) => role)).toEqual([
      'user',
      'assistant',
      'tool',
    ]);
    expect(JSON.parse(chat['gen_ai.output.messages'])).toEqual([
      { role: 'assistant', parts: [{ type: 'text', content: 'It has shipped.' }], finish_reason: 'stop' },
    ]);
    expect(attributesOf('execute_tool lookup')).toMatchObject({
      'gen_ai.tool.call.arguments': '{"phone":"***"}',
      'gen_ai.tool.call.result': '{"state":"sent","email":"***"}',
    });
    expect(attributesOf('invoke_agent orders')['gen_ai.output.messages']).toContain('It has shipped.');
    expect(requests[0]!.text).not.toMatch(/13800138000|a@b\.example/);
  });

  it('is cut to its limit, and stays JSON', async () => {
    const { attributesOf } = await exported('😀'.repeat(maxContentCharacters), { env: capture });
    const messages = attributesOf('chat small')['gen_ai.input.messages'];
    expect(messages.length).toBeLessThan(maxContentCharacters);
    expect(JSON.parse(messages)[0].parts[0].content).toMatch(/^(😀)+…$/u);
  });

  it('is left out for an agent with tracing off, whose spans stay', async () => {
    const { spans, requests } = await exported('lookup', { env: capture, agents: { orders: { tracing: false } } });
    expect(spans).toHaveLength(4);
    expect(requests[0]!.text).not.toMatch(/shipped|Help with|sent/);
  });

  it('goes to a tracer of your own only when that asks for it', async () => {
    const seen = (readsContent: boolean, contents: unknown[] = []) => ({
      readsContent,
      contents,
      start: () => (_outcome: unknown, content: unknown) => void (content && contents.push(content)),
    });
    const tracers = [seen(false), seen(true)];
    await (await openShop({ tracers })).ask('lookup');
    expect(tracers.map(({ contents }) => contents.length)).toEqual([0, 4]);
    expect(tracers[1]!.contents[1]).toMatchObject({ arguments: { phone: '***' } });
  });
});
