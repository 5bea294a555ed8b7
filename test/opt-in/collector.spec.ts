import { until } from '../support/client.js';
import { describeWith, startProgram } from '../support/programs.js';
import { freePort } from '../support/redis.js';
import { closedLater, openShop } from '../telemetry/shop.js';

describeWith('otelcol')("OpenTelemetry's own Collector", () => {
  it.each(['http/protobuf', 'http/json', 'grpc', 'langfuse'])('reads what is exported by %s', async (protocol) => {
    const address = `127.0.0.1:${await freePort()}`;
    const path = protocol === 'langfuse' ? '/api/public/otel/v1/traces' : '/v1/traces';
    const protocols =
      protocol === 'grpc' ? { grpc: { endpoint: address } } : { http: { endpoint: address, traces_url_path: path } };
    const config = {
      receivers: { otlp: { protocols } },
      exporters: { debug: { verbosity: 'detailed' } },
      service: {
        telemetry: { metrics: { level: 'none' } },
        pipelines: { traces: { receivers: ['otlp'], exporters: ['debug'] } },
      },
    };
    const collector = closedLater(startProgram('otelcol', [`--config=yaml:${JSON.stringify(config)}`]));
    await until(() => collector.output().includes('Everything is ready'));

    const variables =
      protocol === 'langfuse'
        ? { LANGFUSE_HOST: `http://${address}`, LANGFUSE_PUBLIC_KEY: 'pk', LANGFUSE_SECRET_KEY: 'sk' }
        : { OTEL_EXPORTER_OTLP_ENDPOINT: `http://${address}`, OTEL_EXPORTER_OTLP_PROTOCOL: protocol };
    Object.assign(process.env, variables);
    const { ask, gateway } = await openShop({
      env: { ...variables, OTEL_INSTRUMENTATION_GENAI_CAPTURE_CONTENT: 'SPAN_ONLY' },
    });
    const { body } = await ask('lookup 订单', { session_id: 's1' });
    await gateway.close();

    await until(() => collector.output().includes('invoke_agent orders'));
    const seen = collector.output();
    expect(seen.match(new RegExp(`Trace ID +: ${body.trace_id}`, 'g'))).toHaveLength(protocol === 'langfuse' ? 4 : 6);
    for (const text of [
      'gen_ai.usage.input_tokens: Int(10)',
      'gen_ai.conversation.id: Str(s1)',
      '订单',
      '{"phone":"***"}',
    ])
      expect(seen).toContain(text);
  });
});
