import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createConnection, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { jest } from '@jest/globals';
import { GatewayError } from '../../src/core/errors.js';
import { Assembly } from '../../src/assembly/assembly.js';
import { Overload } from '../../src/resilience/overload.js';
import { project } from '../cli/command.js';
import { type Backend, Gate, startBackend } from '../support/backend.js';
import { until } from '../support/client.js';
import { type Gateway, spawnGateway, startGateway } from '../support/gateway.js';
import {
  connectSender,
  hasRabbitMq,
  type Received,
  type Sender,
  startRabbitMq,
  type TestRabbitMq,
} from '../support/rabbitmq.js';
import { freePort, startRedis } from '../support/redis.js';
import { type Handler, startUpstream, type Upstream } from '../support/upstream.js';

const asked = ({ messages }: any) => messages.findLast(({ role }: any) => role === 'user').content.split('\n')[0];
const echo: Handler = (body) => `Heard ${asked(body)}`;
const refunding: Handler = (body) =>
  body.messages.at(-1).role === 'user'
    ? { calls: [{ name: 'refund', arguments: { order: asked(body) } }] }
    : 'Refunded.';
const logged = (gateway: Gateway, message: string) => gateway.logs.filter(({ msg }) => msg === message);
const consuming = (gateway: Gateway, times = 1) =>
  until(() => logged(gateway, 'consuming from RabbitMQ').length >= times, 60_000);

(hasRabbitMq ? describe : describe.skip)('tasks from RabbitMQ', () => {
  let broker: TestRabbitMq;
  let upstream: Upstream;
  let backend: Backend;
  let sender: Sender;
  let queues: { task_queue: string; result_queue: string; dead_letter_queue: string };
  let opened: { close(): Promise<unknown> }[];

  const own = <Resource extends (typeof opened)[number]>(resource: Resource) => (opened.push(resource), resource);
  const send = (body: unknown, options?: object) => sender.send(queues.task_queue, body, options);
  const replyTo = (results: Received[], id?: string) =>
    until(() => results.find(({ properties }) => properties.correlationId === id));

  function config({ rabbitmq, model, ...rest }: any = {}) {
    const refund = {
      description: 'Refund an order.',
      parameters: { type: 'object', properties: { order: { type: 'string' } } },
      http: { method: 'POST', url: `${backend.url}/refunds` },
      approval: 'args.order == "large"',
    };
    return {
      models: { main: { base_url: upstream.url, model: 'fake', retries: 0, ...model } },
      tools: { refund },
      agents: {
        orders: { instructions: 'Help.', tools: ['refund'], fallback_reply: 'Busy.' },
        other: { instructions: 'Hi.' },
      },
      rabbitmq: { url: broker.url, ...queues, ...rabbitmq },
      ...rest,
    };
  }

  async function start(changes?: object, env?: Record<string, string>) {
    const gateway = own(await startGateway({ config: config(changes), env }));
    await consuming(gateway);
    return {
      gateway,
      results: await sender.collect(queues.result_queue),
      dead: await sender.collect(queues.dead_letter_queue),
    };
  }

  async function spawn(env: Record<string, string>, changes?: object) {
    const gateway = own(await spawnGateway({ config: config({ sessions: { lease: '2s' }, ...changes }), env }));
    await consuming(gateway);
    return gateway;
  }

  beforeAll(async () => {
    [broker, upstream, backend] = await Promise.all([startRabbitMq(), startUpstream(), startBackend()]);
  });
  afterAll(() => Promise.all([broker?.close(), upstream?.close(), backend?.close()]));
  beforeEach(async () => {
    const name = randomUUID();
    queues = { task_queue: `${name}.task`, result_queue: `${name}.result`, dead_letter_queue: `${name}.dead` };
    opened = [];
    sender = await connectSender(broker.url);
    upstream.requests.length = backend.ledger.length = 0;
    upstream.handler = echo;
  });
  afterEach(async () => {
    for (const resource of [sender, ...opened.reverse()]) await resource.close();
    expect(upstream.violations).toEqual([]);
  });

  it('answers with the envelope, the correlation id and the trace, on the default queues', async () => {
    queues = {
      task_queue: 'agent.task.queue',
      result_queue: 'agent.result.queue',
      dead_letter_queue: 'agent.dead.queue',
    };
    const { gateway, results } = await start({ rabbitmq: Object.fromEntries(Object.keys(queues).map((key) => [key])) });
    const traceId = 'ab'.repeat(16);
    const headers = { traceparent: `00-${traceId}-${'cd'.repeat(8)}-01`, __TypeId__: 'com.example.Task' };
    await send(
      { content: '订单', session_id: 7, metadata: { id: 9007199254740993n } },
      { correlationId: 'c-1', headers },
    );

    const { body, properties } = await replyTo(results, 'c-1');
    expect(body).toMatchObject({ code: 0, trace_id: traceId, data: { content: 'Heard 订单', session_id: '7' } });
    expect(String(body.data.metadata.id)).toBe('9007199254740993');
    expect(properties).toMatchObject({ contentType: 'application/json', deliveryMode: 2 });
    expect(Object.keys(properties.headers!)).toEqual(['x-trace-id']);
    expect((await gateway.get(`/runs/${body.data.run_id}`)).data.status).toBe('completed');
    await gateway.close();
    expect(await sender.count(queues.task_queue)).toBe(0);
  });

  it('answers to reply_to, also a direct one, and to the result queue when that is gone', async () => {
    const { results } = await start();
    const { queue } = await sender.channel.assertQueue('', { exclusive: true });
    for (const address of [queue, 'amq.rabbitmq.reply-to']) {
      const replies = await sender.collect(address);
      const id = await send({ content: 'here' }, { replyTo: address });
      expect((await replyTo(replies, id)).body.data.content).toBe('Heard here');
    }
    await replyTo(results, await send({ content: 'gone' }, { replyTo: 'no.such.queue' }));
    expect(results.map(({ body }) => body.data.content)).toEqual(['Heard gone']);
  });

  it.each<[string, Buffer, object]>([
    ['no content type', Buffer.from('{"content":"café"}'), { contentType: undefined }],
    [
      "Spring's plain string",
      Buffer.from('{"content":"café"}'),
      { contentType: 'text/plain', contentEncoding: 'UTF-8' },
    ],
    ['bytes with a BOM', Buffer.from('\uFEFF{"content":"café"}'), { contentType: 'application/octet-stream' }],
    ['another charset', Buffer.from('{"content":"café"}', 'latin1'), { contentEncoding: 'ISO-8859-1' }],
    ["Spring's compression", gzipSync('{"content":"café"}'), { contentEncoding: 'gzip:UTF-8' }],
  ])('reads a body sent with %s', async (_name, content, options) => {
    const { results } = await start();
    expect((await replyTo(results, await send(content, options))).body.data.content).toBe('Heard café');
  });

  it('answers a malformed message with the error, and keeps it in the dead-letter queue with the reason', async () => {
    const { results, dead } = await start();
    const cases: [string, object, string, RegExp][] = [
      ['{"content":', {}, 'invalid_json', /not valid JSON/],
      ['', {}, 'invalid_request', /JSON object/],
      ['{"content":"hi","sessionId":"1"}', { userId: 'guest' }, 'invalid_request', /"session_id"/],
      ['{"content":"hi","agent":"nobody"}', { expiration: 60_000 }, 'agent_not_found', /nobody/],
      [
        '..sr',
        { contentType: 'application/x-java-serialized-object' },
        'unsupported_media_type',
        /JSON message converter/,
      ],
      [`{"content":"${'a'.repeat(4 << 20)}"}`, {}, 'body_too_large', /larger/],
    ];
    for (const [content, options, error, reason] of cases) {
      const id = await send(content, { ...options, headers: { batch: 7 } });
      expect((await replyTo(results, id)).body).toMatchObject({ error, message: expect.stringMatching(reason) });
      const letter = await until(() => dead.find(({ properties }) => properties.messageId === id));
      expect(letter.content.toString() === content).toBe(true);
      expect(letter.properties.expiration).toBeUndefined();
      expect(letter.properties.headers).toMatchObject({
        batch: 7,
        'x-error': error,
        'x-error-message': expect.stringMatching(reason),
      });
    }
    expect(upstream.requests).toEqual([]);
  });

  it('runs a message id once, and refuses it for another body', async () => {
    const { results } = await start();
    upstream.handler = refunding;
    await Promise.all([1, 2, 3].map(() => send({ content: 'A1' }, { messageId: 'm-1' })));
    await until(() => results.length === 3);
    expect(new Set(results.map(({ body }) => body.data.run_id)).size).toBe(1);
    await send({ content: 'A2' }, { messageId: 'm-1', correlationId: 'other' });
    expect((await replyTo(results, 'other')).body.error).toBe('idempotency_key_reused');
    expect(backend.ledger.map(({ args }) => args.order)).toEqual(['A1']);
  });

  it('takes the same words without a message id as a new turn', async () => {
    const { results } = await start();
    for (let turn = 0; turn < 3; turn++) await send({ session_id: 's', content: 'yes' }, { messageId: undefined });
    await until(() => results.length === 3);
    expect(upstream.requests.map(({ messages }) => messages.length)).toEqual([2, 4, 6]);
  });

  it('does not run a redelivered message without an id twice, nor guess between identical ones', async () => {
    const env = { REDIS_URL: own(await startRedis()).url };
    const gate = new Gate();
    upstream.handler = (...call) =>
      call[0].messages.at(-1).role === 'user' ? refunding(...call) : gate.before('Done.')();
    const first = await spawn(env);
    for (const content of ['alone', 'twin', 'twin'])
      await send({ content }, { messageId: undefined, correlationId: content });
    await until(() => gate.arrivals === 3);
    await first.close();
    gate.open();

    const { results, dead } = await start({ sessions: { lease: '2s' } }, env);
    await until(() => results.length === 3 && dead.length === 2);
    expect((await replyTo(results, 'alone')).body.data.content).toBe('Done.');
    expect((await replyTo(results, 'twin')).body.message).toMatch(/no message_id/);
    expect(backend.ledger.map(({ args }) => args.order).sort()).toEqual(['alone', 'twin', 'twin']);
  });

  describe('with credentials configured', () => {
    const keys = [
      { key: 'acme-key', tenant: 'acme', agents: ['orders'] },
      { key: 'boss-key', tenant: 'acme', roles: ['approve'] },
    ];
    const as = (key: string) => ({ headers: { Authorization: `Bearer ${key}`, 'X-User-Id': 'ann' } });

    it("holds a task to its header's key, and keeps that out of the dead-letter queue", async () => {
      const { gateway, results, dead } = await start({ auth: { keys } });
      const outcome = async (body: object, options?: object) =>
        (await replyTo(results, await send(body, options))).body;
      const { data } = await outcome({ content: 'hi' }, as('acme-key'));
      expect((await gateway.with(as('acme-key').headers).get(`/runs/${data.run_id}`)).data.user_id).toBe('ann');
      const asLong = { headers: { ...as('acme-key').headers, 'X-User-Id': { '!': 'long', value: 42 } } };
      expect((await outcome({ content: 'hi' }, asLong)).data.user_id).toBe('42');
      expect((await outcome({ content: 'hi' })).error).toBe('unauthorized');
      expect((await outcome({ content: 'hi' }, as('wrong-key'))).error).toBe('unauthorized');
      expect((await outcome({ content: 'hi' }, as('boss-key'))).error).toBe('forbidden');
      expect((await outcome({ content: 'hi', agent: 'other' }, as('acme-key'))).error).toBe('forbidden');
      await until(() => dead.length === 4);
      expect(JSON.stringify([dead.map(({ properties }) => properties), gateway.logs])).not.toContain('-key');
    });

    it("does not make a task wait for another tenant's session of the same id", async () => {
      const { results } = await start({ auth: { keys: [...keys, { key: 'other-key', tenant: 'other' }] } });
      const gate = new Gate();
      own({ close: async () => gate.open() });
      upstream.handler = (body) => (asked(body) === 'slow' ? gate.before('Done.')() : 'Hello.');
      await send({ session_id: 1, content: 'slow' }, as('acme-key'));
      await gate.reached;
      const id = await send({ session_id: 1, content: 'quick' }, as('other-key'));
      expect((await replyTo(results, id)).body.data.content).toBe('Hello.');
    });

    it("holds a session's tasks in order while their credentials cannot be checked", async () => {
      const { gateway, results, dead } = await start({ auth: { keys } });
      const outage = new GatewayError('auth_unavailable', 'No JWKS.');
      const credentials = jest.spyOn(Assembly.prototype, 'credentials', 'get');
      credentials.mockReturnValueOnce({ ofToken: () => Promise.reject(outage) } as any);
      own({ close: async () => credentials.mockRestore() });
      await Promise.all(['one', 'two'].map((content) => send({ session_id: 1, content }, as('acme-key'))));
      await until(() => results.length === 2);
      expect([upstream.requests.map(asked), dead]).toEqual([['one', 'two'], []]);
      expect(logged(gateway, 'no JWKS')).toHaveLength(1);
    });

    it("gives a task without a header the queue's tenant and agents, and answers a pause as waiting", async () => {
      const { gateway, results } = await start({ auth: { keys }, rabbitmq: { tenant: 'acme', agents: ['orders'] } });
      upstream.handler = refunding;
      expect((await replyTo(results, await send({ content: 'hi', agent: 'other' }))).body.error).toBe('forbidden');
      const messageId = await send({ content: 'large' });
      const { data } = (await replyTo(results, messageId)).body;
      expect(data).toMatchObject({ status: 'waiting', pending: [{ tool: 'refund' }] });
      expect(backend.ledger).toEqual([]);

      await gateway
        .with({ Authorization: 'Bearer boss-key' })
        .post(`/approvals/${data.pending[0].id}`, { decision: 'approve' });
      await send({ content: 'large' }, { messageId, correlationId: 'again' });
      expect((await replyTo(results, 'again')).body.data).toMatchObject({ run_id: data.run_id, content: 'Refunded.' });
      expect(backend.ledger).toHaveLength(1);
    });
  });

  it('runs no more than its prefetch at once, so that chat is still answered', async () => {
    const { gateway, results } = await start({ rabbitmq: { prefetch: 3 }, model: { max_concurrency: 4 } });
    const gate = new Gate();
    upstream.handler = (body) => (asked(body) === 'chat' ? 'Hello.' : gate.before('Done.')());
    await Promise.all(Array.from({ length: 20 }, () => send({ content: 'batch' })));
    await until(() => gate.arrivals === 3);
    expect((await gateway.query({ content: 'chat' })).data.content).toBe('Hello.');
    expect([gate.arrivals, await sender.count(queues.task_queue)]).toEqual([3, 17]);
    gate.open();
    await until(() => results.length === 20);
  });

  it("waits out a rate limit, and keeps a session's order", async () => {
    const { gateway, results, dead } = await start({ limits: { per_tenant: { rate: { requests: 10, per: '1s' } } } });
    const words = Array.from({ length: 40 }, (_, index) => `turn-${index}`);
    await Promise.all(words.map((content) => send({ session_id: 's', content })));
    await until(() => results.length === words.length);
    expect(results.map(({ body }) => body.data.content)).toEqual(words.map((word) => `Heard ${word}`));
    expect(upstream.requests.map(asked)).toEqual(words);
    expect(dead).toEqual([]);
    expect(logged(gateway, 'task refused')).toEqual([]);
  });

  it("puts a task that must wait long back with the broker, so that others' tasks go on", async () => {
    const { results } = await start({
      rabbitmq: { prefetch: 1 },
      limits: { per_user: { rate: { requests: 1, per: '1h' } } },
    });
    const ids = [];
    for (const user_id of ['ann', 'ann', 'bob']) ids.push(await send({ user_id, content: 'hi' }));
    await replyTo(results, ids[2]);
    expect(results).toHaveLength(2);
    const waiting = `${queues.task_queue}.waiting`;
    const parked: any = await sender.channel.get(waiting);
    expect(parked.properties.messageId).toBe(ids[1]);
    expect(Number(parked.properties.expiration)).toBeGreaterThan(3_000_000);

    await sender.send(waiting, { user_id: 'cy', content: 'due' }, { expiration: 1, correlationId: 'due' });
    expect((await replyTo(results, 'due')).body.data.content).toBe('Heard due');
  });

  it('waits out an upstream outage and its open breaker, and never takes the fallback reply', async () => {
    const { gateway, results } = await start({ model: { breaker: { failures: 2, reset: '1s' } } });
    upstream.handler = () => ({ status: 503 });
    await Promise.all(Array.from({ length: 6 }, () => send({ content: 'hi' })));
    await until(async () => (await gateway.get('/runs?status=queued')).data.items.length >= 4);
    expect(results).toEqual([]);
    upstream.handler = echo;
    await until(() => results.length === 6, 60_000);
    expect(results.map(({ body }) => body.data.content)).toEqual(Array(6).fill('Heard hi'));
  });

  it('answers by wait_seconds with the run as it stands', async () => {
    const { gateway, results } = await start();
    const gate = new Gate();
    upstream.handler = gate.before('Late.');
    const { data } = (await replyTo(results, await send({ content: 'hi', wait_seconds: 0 }))).body;
    expect(data.status).toBe('queued');
    gate.open();
    await until(async () => (await gateway.get(`/runs/${data.run_id}`)).data.content === 'Late.');
  });

  it('answers a run that failed for good with its error', async () => {
    const { results, dead } = await start();
    upstream.handler = () => ({ status: 400 });
    const { body, properties } = await replyTo(results, await send({ content: 'hi' }));
    expect(body).toMatchObject({ error: 'upstream_rejected', data: { status: 'failed' } });
    expect(properties.headers!['x-error']).toBe('upstream_rejected');
    expect(dead).toEqual([]);
  });

  it('holds tasks while the replica is overloaded, also one without an id', async () => {
    const { results, dead } = await start();
    const refusal = jest.spyOn(Overload.prototype, 'refusal').mockReturnValue(new GatewayError('overloaded', 'Busy.'));
    own({ close: async () => refusal.mockRestore() });
    await Promise.all([send({ content: 'one' }), send({ content: 'two' }, { messageId: undefined })]);
    await until(() => refusal.mock.calls.length >= 4);
    refusal.mockRestore();
    await until(() => results.length === 2);
    expect(results.map(({ body }) => body.data.content).sort()).toEqual(['Heard one', 'Heard two']);
    expect(dead).toEqual([]);
  });

  it('is reached by check --connect, which makes no queue and shows no password', async () => {
    const check = async (url: string) => {
      const { run } = project({ 'gateway.yaml': config({ rabbitmq: { url } }) });
      const { code, stdout } = await run(['check', '--connect']);
      expect(stdout).not.toContain('hunter2');
      return `${code} ${/^\w+ +RabbitMQ.*/m.exec(stdout)?.[0]}`;
    };
    await sender.channel.assertQueue(queues.result_queue);
    expect(await check(broker.url)).toMatch(
      `answered. Start-up will create ${queues.task_queue}, ${queues.dead_letter_queue}`,
    );
    expect(await check(broker.url)).toMatch(/^0 ok .*will create/);
    expect(await check(broker.url.replace('//', '//ann:hunter2@'))).toMatch(/^3 FAIL .*ACCESS.REFUSED/);
    expect(await check(`${broker.url}/nowhere`)).toMatch(/^3 FAIL .*virtual host/);
    expect(await check(`amqp://127.0.0.1:${await freePort()}`)).toMatch(/^3 FAIL .*ECONNREFUSED/);
  });

  it('sends a percent-encoded password as UTF-8', async () => {
    const sent: Buffer[] = [];
    const relay = createServer((client) => {
      client.on('data', (chunk) => sent.push(chunk));
      pipeline(client, createConnection(Number(new URL(broker.url).port), '127.0.0.1'), client, () => undefined);
    }).listen(0, '127.0.0.1');
    own({ close: async () => relay.close() });
    await once(relay, 'listening');
    const url = `amqp://ann:${encodeURIComponent('密码@é')}@127.0.0.1:${(relay.address() as any).port}`;
    own(await startGateway({ config: config({ rabbitmq: { url } }) }));
    await until(() => Buffer.concat(sent).includes('\0ann\0'));
    expect(Buffer.concat(sent).toString()).toContain('\0ann\0密码@é');
  });

  it('holds tasks while the store is down', async () => {
    const redis = own(await startRedis({ persistent: true }));
    const { gateway, results } = await start({}, { REDIS_URL: redis.url });
    await redis.stop();
    await Promise.all([send({ content: 'hi' }), send({ content: 'hi' }, { messageId: undefined })]);
    await until(() => logged(gateway, 'task will be retried').length === 2);
    expect(results).toEqual([]);
    await redis.restart();
    await until(() => results.length === 2, 60_000);
    expect(results.map(({ body }) => body.data.content)).toEqual(['Heard hi', 'Heard hi']);
    expect(upstream.requests).toHaveLength(2);
  });

  it('uses queues that exist with other arguments, and keeps a result until a full queue takes it', async () => {
    await sender.channel.assertQueue(queues.task_queue, { arguments: { 'x-queue-type': 'quorum' } });
    await sender.channel.assertQueue(queues.result_queue, { maxLength: 1, overflow: 'reject-publish' });
    const gateway = own(await startGateway({ config: config() }));
    await Promise.all([send({ content: 'one' }), send({ content: 'two' })]);
    await until(() => logged(gateway, 'trouble with RabbitMQ').length);
    const results = await sender.collect(queues.result_queue);
    await until(() => results.length === 2);
    expect(upstream.requests).toHaveLength(2);
  });

  it('makes its queues again when they are deleted', async () => {
    const gateway = own(await startGateway({ config: config() }));
    await consuming(gateway);
    await sender.channel.deleteQueue(queues.task_queue);
    await consuming(gateway, 2);
    await sender.channel.deleteQueue(queues.result_queue);
    const id = await send({ content: 'hi' });
    await until(() => logged(gateway, 'trouble with RabbitMQ').some(({ err }) => /full or gone/.test(err.message)));
    await sender.channel.assertQueue(queues.result_queue);
    expect((await replyTo(await sender.collect(queues.result_queue), id)).body.code).toBe(0);
  });

  it('answers what is running on SIGTERM, and leaves the rest in the queue', async () => {
    const gateway = await spawn({}, { rabbitmq: { prefetch: 2 } });
    const gate = new Gate();
    upstream.handler = gate.before('Done.');
    await Promise.all(Array.from({ length: 5 }, () => send({ content: 'hi' })));
    await until(() => gate.arrivals === 2);
    gateway.signal('SIGTERM');
    await until(async () => (await sender.channel.checkQueue(queues.task_queue)).consumerCount === 0);
    gate.open();
    expect(await gateway.exited).toBe(0);
    expect([await sender.count(queues.result_queue), await sender.count(queues.task_queue)]).toEqual([2, 3]);
    expect(gateway.logs.filter(({ level }) => level === 'warn' || level === 'error' || level >= 40)).toEqual([]);
  });

  it("runs a task once that outlasts the broker's consumer timeout", async () => {
    const impatient = own(await startRabbitMq('-rabbit consumer_timeout 1000 channel_tick_interval 250'));
    await sender.close();
    sender = await connectSender(impatient.url);
    const { gateway, results } = await start({ rabbitmq: { url: impatient.url } });
    const gate = new Gate();
    upstream.handler = gate.before('Slow.');
    const id = await send({ content: 'hi' });
    await consuming(gateway, 3);
    gate.open();
    expect((await replyTo(results, id)).body.data.content).toBe('Slow.');
    expect(upstream.requests).toHaveLength(1);
  });

  it('answers 1,000 tasks and runs none twice, when the gateway and then the broker are killed', async () => {
    const env = { REDIS_URL: own(await startRedis()).url };
    await sender.channel.assertQueue(queues.task_queue);
    const orders = Array.from({ length: 1000 }, (_, index) => `order-${index}`);
    await Promise.all(orders.map((order) => send({ content: order }, { messageId: order })));
    const gates = [new Gate(), new Gate()];
    // Each kill finds tasks at every stage: one is held after its refund, and the others go on around it.
    upstream.handler = async (...call) => {
      const gate = { 'order-300': gates[0], 'order-600': gates[1] }[asked(call[0]) as string];
      if (call[0].messages.at(-1).role === 'tool') await gate?.pass();
      return refunding(...call);
    };

    const first = await spawn(env);
    await gates[0]!.reached;
    await first.close();
    expect(backend.ledger.length).toBeLessThan(600);
    gates[0]!.open();
    const second = await spawn(env);
    await gates[1]!.reached;
    await broker.kill();
    gates[1]!.open();
    // This one starts while the broker is down.
    const third = own(await spawnGateway({ config: config({ sessions: { lease: '2s' } }), env }));
    expect((await third.get('/health/ready')).status).toBe(200);
    expect(backend.ledger.length).toBeLessThan(1000);
    await broker.restart();
    await Promise.all([consuming(second, 2), consuming(third)]);

    sender = await connectSender(broker.url);
    const results = await sender.collect(queues.result_queue);
    await until(() => new Set(results.map(({ properties }) => properties.correlationId)).size === 1000, 120_000);
    const runs = new Map(results.map(({ properties, body }) => [properties.correlationId, body.data]));
    expect(
      results.filter(({ properties, body }) => body.data.run_id !== runs.get(properties.correlationId).run_id),
    ).toEqual([]);
    expect([...runs.values()].filter(({ status }) => status !== 'completed')).toEqual([]);
    const refunded = backend.ledger.map(({ args }) => args.order);
    expect(new Set(refunded).size).toBe(refunded.length);
    // A refund that was in flight at the kill is reported as unknown, and not sent again.
    const missing = orders.filter((order) => !refunded.includes(order));
    expect(missing.filter((order) => runs.get(order).tool_calls[0].status !== 'unknown')).toEqual([]);
    expect(missing.length).toBeLessThanOrEqual(16);
    expect(await sender.count(queues.dead_letter_queue)).toBe(0);
  });
});
