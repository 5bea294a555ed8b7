import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { type Protocol, startCollector } from './support/collector.js';
import { startUpstream } from './support/upstream.js';

const traceId = '4bf92f3577b34da6a3ce929d0e0e4736';
const callerSpanId = '00f067aa0ba902b7';
const traceparent = `00-${traceId}-${callerSpanId}-01`;
const cleanUps: (() => unknown)[] = [];

afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

async function listen(server: ReturnType<typeof createServer>) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

/** The built gateway with a model, an HTTP tool and a collector. All that must stay private contains "SECRET". */
async function setUp(protocol: Protocol, variables: Record<string, string> = {}) {
  const collector = await startCollector(protocol);
  const upstream = await startUpstream(({ messages }) =>
    messages.at(-1).role === 'tool'
      ? 'SECRET answer'
      : { calls: [{ id: 'call_1', name: 'lookup', arguments: { id: 'SECRET-argument' } }] },
  );
  const tool = { status: 200, requests: [] as IncomingHttpHeaders[] };
  const toolServer = createServer((request, response) => {
    tool.requests.push(request.headers);
    response.writeHead(tool.status).end('SECRET result');
  });
  const folder = mkdtempSync(join(tmpdir(), 'tracing-test-'));
  cleanUps.push(
    collector.close,
    upstream.close,
    () => toolServer.close(),
    () => rmSync(folder, { recursive: true }),
  );

  const http = { method: 'GET', url: `http://127.0.0.1:${await listen(toolServer)}/{id}`, headers: { Key: 'SECRET' } };
  const parameters = { type: 'object', properties: { id: { type: 'string' } }, required: ['id'] };
  const config = {
    models: { main: { base_url: upstream.url, api_key: 'SECRET-model-key', model: 'small' } },
    tools: { lookup: { description: 'Looks up.', parameters, http } },
    agents: { orders: { model: 'main', instructions: 'SECRET instructions', tools: ['lookup'] } },
  };
  writeFileSync(join(folder, 'gateway.yaml'), JSON.stringify(config));

  const placeholder = createServer();
  const port = await listen(placeholder);
  await once(placeholder.close(), 'close');
  const env = {
    PORT: String(port),
    LOG_LEVEL: 'debug',
    GATEWAY_API_KEY: 'SECRET-gateway-key',
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
    ...variables,
  };
  const child = spawn(process.execPath, [fileURLToPath(new URL('../dist/main.js', import.meta.url))], {
    cwd: folder,
    env,
  });
  const ended = Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  cleanUps.push(() => child.kill('SIGKILL') && ended);
  const url = `http://127.0.0.1:${port}`;
  while (!(await fetch(`${url}/health/ready`).catch(() => undefined))?.ok) {
    if (child.exitCode !== null) throw new Error((await ended).join('\n'));
    await sleep(50);
  }

  async function ask(headers: Record<string, string> = {}) {
    const response = await fetch(`${url}/agent/query`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', authorization: `Bearer ${env.GATEWAY_API_KEY}`, ...headers },
      body: JSON.stringify({ session_id: 'session-1', user_id: 'user-1', content: 'SECRET question' }),
    });
    return (await response.json()) as any;
  }

  /** Stopping sends the spans that are still queued. */
  async function stop() {
    child.kill('SIGTERM');
    const [output, errors, [exitCode]] = await ended;
    return { exitCode, output: output + errors, logs: output.match(/.+/g)!.map((line) => JSON.parse(line)) };
  }

  return { collector, upstream, tool, ask, stop };
}

describe('traces and logs of the built gateway', () => {
  it.each<Protocol>(['http/protobuf', 'http/json', 'grpc'])(
    "continues the caller's trace, over %s",
    async (protocol) => {
      const { collector, upstream, tool, ask, stop } = await setUp(protocol, {
        OTEL_EXPORTER_OTLP_HEADERS: 'x-team=platform',
        OTEL_RESOURCE_ATTRIBUTES: 'deployment.environment.name=test',
      });
      const reply = await ask({ traceparent, tracestate: 'vendor=1' });
      const { logs, output } = await stop();
      expect(reply).toMatchObject({ trace_id: traceId, data: { content: 'SECRET answer' } });

      const { spans } = collector;
      const nameOf = (id?: string) => spans.find(({ spanId }) => spanId === id)?.name ?? id;
      expect(spans.map(({ name, kind, parentSpanId }) => [name, kind, nameOf(parentSpanId)])).toEqual([
        ['format small', 1, 'chat small'],
        ['chat small', 3, 'invoke_agent orders'],
        ['execute_tool lookup', 1, 'invoke_agent orders'],
        ['format small', 1, 'chat small'],
        ['chat small', 3, 'invoke_agent orders'],
        ['invoke_agent orders', 1, callerSpanId],
      ]);
      const [, chat, execution, , , agent] = spans as any[];
      for (const span of spans) {
        const attributes = { 'gen_ai.conversation.id': 'session-1', 'user.id': 'user-1' };
        expect(span).toMatchObject({ traceId, failed: false, attributes });
        expect(span.startMs).toBeGreaterThanOrEqual(agent.startMs);
        expect(span.endMs).toBeLessThanOrEqual(agent.endMs);
      }
      expect(Math.abs(agent.startMs - Date.parse(reply.data.created_at))).toBeLessThan(60_000);
      expect(agent.attributes).toMatchObject({
        'gen_ai.operation.name': 'invoke_agent',
        'gen_ai.agent.name': 'orders',
        'gen_ai.usage.input_tokens': 20,
        'agent_gateway.run.id': reply.data.run_id,
        'agent_gateway.status': 'completed',
      });
      expect(chat.attributes).toMatchObject({
        'gen_ai.operation.name': 'chat',
        'gen_ai.provider.name': expect.any(String),
        'gen_ai.request.model': 'small',
        'gen_ai.response.finish_reasons': ['stop'],
        'gen_ai.usage.input_tokens': 10,
        'gen_ai.usage.output_tokens': 5,
        'server.port': Number(new URL(upstream.url).port),
      });
      expect(execution.attributes).toMatchObject({
        'gen_ai.operation.name': 'execute_tool',
        'gen_ai.tool.name': 'lookup',
      });
      expect(tool.requests).toMatchObject([
        { traceparent: `00-${traceId}-${execution.spanId}-01`, tracestate: 'vendor=1' },
      ]);

      expect(agent.resource).toMatchObject({ 'service.name': 'agent-gateway', 'deployment.environment.name': 'test' });
      expect(Object.keys(agent.resource).filter((key) => /^(process|host|cloud)\./.test(key))).toEqual([]);
      const path = protocol === 'grpc' ? '/opentelemetry.proto.collector.trace.v1.TraceService/Export' : '/v1/traces';
      for (const request of collector.requests)
        expect(request).toMatchObject({ path, headers: { 'x-team': 'platform' } });

      expect(JSON.stringify(collector.requests) + output).not.toContain('SECRET');
      expect(logs.filter((line) => line.trace_id === traceId && line.level !== 'debug')).toMatchObject([
        {
          level: 'info',
          session_id: 'session-1',
          agent: 'orders',
          duration_ms: expect.any(Number),
          model_calls: 2,
          input_tokens: 20,
          output_tokens: 10,
        },
      ]);
    },
  );

  it('marks failures by name, without their content at the default log level', async () => {
    const { collector, upstream, tool, ask, stop } = await setUp('http/protobuf', { LOG_LEVEL: '' });
    tool.status = 500;
    const { handler } = upstream;
    const refusal = {
      status: 400,
      body: { error: { message: 'Cannot take "SECRET question" with SECRET-model-key' } },
    };
    upstream.handler = (body, ...rest) => (body.messages.at(-1).role === 'tool' ? refusal : handler(body, ...rest));
    const reply = await ask();
    const { output } = await stop();

    const failed = collector.spans.filter((span) => span.failed);
    expect(failed.map(({ name, attributes }) => [name, attributes['error.type']])).toEqual([
      ['execute_tool lookup', 'tool_error'],
      ['chat small', 'upstream_rejected'],
      ['invoke_agent orders', 'upstream_rejected'],
    ]);
    expect(failed[2]).toMatchObject({ traceId: reply.trace_id, parentSpanId: undefined });
    expect(JSON.stringify(collector.requests) + output).not.toContain('SECRET');
  });

  it('samples whole runs, and tells tools what it decided', async () => {
    const { collector, tool, ask, stop } = await setUp('http/protobuf', {
      OTEL_TRACES_SAMPLER: 'parentbased_traceidratio',
      OTEL_TRACES_SAMPLER_ARG: '0',
    });
    await ask();
    await ask({ traceparent: `00-${'1'.repeat(32)}-${callerSpanId}-00` });
    await ask({ traceparent });
    await stop();
    expect(collector.spans.map((span) => span.traceId)).toEqual(Array(6).fill(traceId));
    expect(tool.requests.map((headers) => headers.traceparent!.slice(-2))).toEqual(['00', '00', '01']);
  });

  it.each<Protocol>(['http/protobuf', 'grpc'])('answers and stops while a %s collector hangs', async (protocol) => {
    const { collector, ask, stop } = await setUp(protocol, {
      OTEL_BSP_SCHEDULE_DELAY: '1',
      // Beyond this test's time limit, so that waiting for the collector would fail it.
      OTEL_EXPORTER_OTLP_TIMEOUT: '600000',
      OTEL_BSP_EXPORT_TIMEOUT: '600000',
    });
    collector.stalled = true;
    await ask();
    while (collector.requests.length === 0) await sleep(10);
    expect(await ask()).toMatchObject({ data: { status: 'completed' } });
    expect(await stop()).toMatchObject({ exitCode: 0 });
  });

  it('says so when the collector is down', async () => {
    const { collector, ask, stop } = await setUp('http/protobuf', { OTEL_EXPORTER_OTLP_TIMEOUT: '100' });
    collector.close();
    expect(await ask()).toMatchObject({ data: { status: 'completed' } });
    const { logs, exitCode } = await stop();
    expect(logs.filter(({ level }) => level === 'warn')).toMatchObject([{ msg: expect.stringContaining('Spans') }]);
    expect(exitCode).toBe(0);
  });

  it.each([{ OTEL_SDK_DISABLED: 'true' }, { OTEL_TRACES_EXPORTER: 'none' }])('exports nothing with %j', async (off) => {
    const { collector, ask, stop } = await setUp('http/protobuf', off as any);
    expect(await ask()).toMatchObject({ data: { status: 'completed' } });
    await stop();
    expect(collector.requests).toEqual([]);
  });

  it('connects only to its model and tool when no exporter is configured, and still passes the trace on', async () => {
    // The SDK's default address is not this test's to listen on, so the process reports every connection it opens.
    const watch = `import { Socket } from 'node:net';
      const { connect } = Socket.prototype;
      Socket.prototype.connect = function (...args) {
        const port = Number(args.flat()[0].port);
        console.error('connects to ' + port);
        return port === 4317 || port === 4318 ? this.destroy() : connect.apply(this, args);
      };`;
    const { upstream, tool, ask, stop } = await setUp('http/protobuf', {
      OTEL_EXPORTER_OTLP_ENDPOINT: '',
      NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(watch)}`,
    });
    await ask({ traceparent });
    const { output } = await stop();
    const ports = [new URL(upstream.url).port, tool.requests[0]!.host!.split(':')[1]];
    expect(new Set(output.match(/(?<=connects to )\w+/g))).toEqual(new Set(ports));
    expect(tool.requests[0]!.traceparent).toContain(traceId);
  });

  it('refuses to start with a protocol that it does not know', async () => {
    await expect(setUp('http/protobuf', { OTEL_EXPORTER_OTLP_PROTOCOL: 'http' })).rejects.toThrow(
      'OTEL_EXPORTER_OTLP_PROTOCOL is "http". Use one of: http/protobuf, http/json, grpc.',
    );
  });
});
