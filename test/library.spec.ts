import {
  BadRequestException,
  Body,
  type CallHandler,
  Controller,
  Get,
  type INestApplication,
  Injectable,
  Module,
  type ModuleMetadata,
  NotFoundException,
  Post,
  ValidationPipe,
} from '@nestjs/common';
import { RouterModule } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { IsString } from 'class-validator';
import { map } from 'rxjs';
import { z } from 'zod';
import {
  Agent,
  type AgentDefinition,
  AgentGateway,
  AgentGatewayModule,
  type AgentGatewayOptions,
  defineTool,
  GatewayError,
  type Model,
  ModelProvider,
  type ModelReply,
  type ModelRequest,
  resultOf,
  RunError,
  type Span,
  textOf,
  type Tracer,
} from '../src/index.js';
import { ScriptedModel, type ScriptedReply } from '../src/testing/index.js';
import { expectError, gate } from './api/shop.js';
import { Client, streamedText, until } from './support/client.js';
import { temporaryDirectory } from './support/gateway.js';

// The examples of docs/library.md are in this file, word for word.

@Injectable()
export class OrderService {
  status(userId: string | undefined, orderId: string) {
    if (userId !== 'ann') throw new NotFoundException('This customer has no such order.');
    return { orderId, status: 'shipped' };
  }
}

@Agent('support')
export class SupportAgent implements AgentDefinition {
  constructor(private readonly orders: OrderService) {}

  readonly instructions = 'Help customers with their orders. Look an order up before describing it.';
  readonly tools = [
    defineTool({
      name: 'get_order_status',
      description: "Returns the delivery status of one of the customer's orders.",
      effect: 'read',
      input: z.object({ orderId: z.string() }),
      // userId comes from the caller, so the model cannot choose it.
      run: ({ orderId }, { userId }) => this.orders.status(userId, orderId),
    }),
  ];
}

@Module({ providers: [OrderService, SupportAgent] })
export class SupportModule {}

const cleanUps: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

function emptyDirectory() {
  const { path, remove } = temporaryDirectory();
  cleanUps.push(remove);
  return path;
}

it('looks an order up before it answers', async () => {
  const model = new ScriptedModel('main', [
    { toolCalls: [{ name: 'get_order_status', arguments: { orderId: '42' } }] },
    'It has shipped.',
  ]);
  const env = { DATA_DIR: emptyDirectory(), LOG_LEVEL: 'silent' };
  const app = await Test.createTestingModule({
    imports: [AgentGatewayModule.forRoot({ models: [model], config: {}, env }), SupportModule],
  }).compile();
  await app.init();

  try {
    const run = await app.get(AgentGateway).query({ userId: 'ann', content: 'Where is order 42?' });
    expect(run.content).toBe('It has shipped.');
    expect(run.tool_calls).toEqual([{ name: 'get_order_status', status: 'ok' }]);
    expect(resultOf(model.requests[1]!.messages.at(-1)!)?.text).toBe('{"orderId":"42","status":"shipped"}');
  } finally {
    await app.close();
  }
});

const lookUp = { toolCalls: [{ name: 'get_order_status', arguments: { orderId: '42' } }] };
const hello = { content: 'Hello.' };

function compile(replies: ScriptedReply[], options: AgentGatewayOptions = {}, host: ModuleMetadata = {}) {
  const env = { DATA_DIR: emptyDirectory(), LOG_LEVEL: 'silent', ...options.env };
  const gateway = AgentGatewayModule.forRoot({
    models: [new ScriptedModel('main', replies)],
    config: {},
    ...options,
    env,
  });
  return Test.createTestingModule({ ...host, imports: [gateway, SupportModule, ...(host.imports ?? [])] }).compile();
}

describe('without HTTP', () => {
  async function start(...parts: Parameters<typeof compile>) {
    const app = await (await compile(...parts)).init();
    cleanUps.push(() => app.close());
    return app.get(AgentGateway);
  }

  it('remembers a session, and continues the trace that it is given', async () => {
    const gateway = await start([
      'Hello, Ann.',
      ({ messages }) => messages.map((message) => textOf(message)).join('|'),
    ]);
    const { session_id: sessionId } = await gateway.query({ content: 'I am Ann.' });
    const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
    expect(await gateway.query({ sessionId, content: 'Who am I?', traceparent })).toMatchObject({
      content: 'I am Ann.|Hello, Ann.|Who am I?',
      trace_id: 'a'.repeat(32),
    });
  });

  it("lets a run finish before the host's providers close what its tools use", async () => {
    const [started, proceed] = [gate(), gate()];
    const events: string[] = [];
    const database = { provide: 'database', useValue: { onModuleDestroy: () => events.push('closed') } };
    const app = await (await compile([lookUp, 'It has shipped.'], {}, { providers: [database] })).init();
    const gateway = app.get(AgentGateway);
    app.get(OrderService).status = (async () => {
      started.open();
      await proceed;
      return events.push('used');
    }) as any;

    const run = gateway.query(hello);
    await started;
    const closing = app.close();
    await until(() => gateway.runs.closed);
    proceed.open();
    await closing;
    expect([(await run).content, events]).toEqual(['It has shipped.', ['used', 'closed']]);
  });

  it("lets the model read a host service's 4xx exception", async () => {
    const gateway = await start([lookUp, ({ messages }) => resultOf(messages.at(-1)!)!.text]);
    expect(await gateway.query({ userId: 'bob', content: 'Where is order 42?' })).toMatchObject({
      content: expect.stringContaining('This customer has no such order.'),
      tool_calls: [{ status: 'error' }],
    });
  });

  it('throws a RunError that holds the failed run', async () => {
    const gateway = await start([lookUp]);
    const error = await gateway.query({ userId: 'ann', content: 'Where?' }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(RunError);
    expect(error).toMatchObject({
      message: expect.stringContaining('ScriptedModel'),
      run: { status: 'failed', tool_calls: [{ status: 'ok' }] },
    });
  });

  it.each([
    [{ agent: 'nobody' }, 'agent_not_found'],
    [{ content: ' ' }, 'invalid_request'],
    [{ timeZone: 'Mars/Olympus' }, 'invalid_request'],
    [{ sessionId: '' }, 'invalid_request'],
  ])('refuses %j as the route does', async (query, error) => {
    const gateway = await start(['Never asked.']);
    await expect(gateway.query({ ...hello, ...query })).rejects.toMatchObject({ name: 'GatewayError', error });
  });

  it("serves an agent of the configuration with a model class that injects the host's services", async () => {
    @Injectable()
    class Greeter {
      greet = (text: string) => `You said: ${text}`;
    }

    @ModelProvider()
    class HouseModel implements Model {
      readonly name = 'house';
      readonly contextWindow = 32_000;
      constructor(private readonly greeter: Greeter) {}

      async generate({ messages }: ModelRequest): Promise<ModelReply> {
        const text = this.greeter.greet(textOf(messages.at(-1)!));
        return {
          blocks: [{ type: 'text', text }],
          finish: 'stop',
          usage: { inputTokens: 3, outputTokens: 4 },
          model: this.name,
        };
      }
    }

    const config = { agents: { echo: { model: 'house', instructions: 'Repeat.' } } };
    const gateway = await start(['From the script.'], { config }, { providers: [Greeter, HouseModel] });
    expect(await gateway.query(hello)).toMatchObject({
      agent: 'echo',
      content: 'You said: Hello.',
      usage: { input_tokens: 3, output_tokens: 4 },
    });
    expect((await gateway.query({ ...hello, agent: 'support' })).content).toBe('From the script.');
  });

  it('shows every tracer the same spans, even beside one that throws', async () => {
    const durations: [string, number][] = [];
    const timer: Tracer = {
      start({ operation }) {
        const started = performance.now();
        return () => durations.push([operation.kind, performance.now() - started]);
      },
    };
    const spans: Span[] = [];
    const recorder: Tracer = { start: (span) => () => spans.push(span) };
    const broken: Tracer = {
      start() {
        throw new Error('Broken.');
      },
    };
    const gateway = await start([lookUp, 'It has shipped.'], { tracers: [timer, broken, recorder] });
    const run = await gateway.query({ userId: 'ann', content: 'Where?' });

    expect(run.status).toBe('completed');
    expect(spans.map(({ operation }) => operation.kind)).toEqual(['model', 'tool', 'model', 'agent']);
    expect(durations.map(([kind]) => kind)).toEqual(['model', 'tool', 'model', 'agent']);
    for (const span of spans)
      expect(span).toMatchObject({ traceId: run.trace_id, scope: { runId: run.run_id, userId: 'ann' } });
    for (const span of spans.slice(0, -1)) expect(span.parent.spanId).toBe(spans.at(-1)!.spanId);
  });
});

class NoteDto {
  @IsString() text!: string;
}

@Controller()
class HostController {
  @Get('health/live')
  live() {
    return { host: 'alive' };
  }

  @Post('notes')
  addNote(@Body() note: NoteDto) {
    return { saved: note.text };
  }
}

@Controller()
class FailingController {
  @Get('failing')
  fail() {
    throw new BadRequestException('Our own words.');
  }
}

const usualPaths = [
  'metrics',
  'studio',
  'sessions',
  'knowledge',
  'evaluations',
  'insights/logs',
  'user-data/1/memories',
];

@Controller()
class UsualController {
  @Get(usualPaths)
  read() {
    return { host: 'own' };
  }
}

@Module({ controllers: [UsualController] })
class UsualModule {}

describe.each([
  ['Fastify', () => new FastifyAdapter()],
  ['Express', () => new ExpressAdapter()],
])('in a host application on %s', (_name, adapter) => {
  async function listen(
    replies: ScriptedReply[],
    options?: AgentGatewayOptions,
    prepare?: (app: INestApplication) => unknown,
    imports: ModuleMetadata['imports'] = [],
  ) {
    const module = await compile(
      replies,
      { healthRoutes: false, ...options },
      { controllers: [HostController, FailingController], imports },
    );
    const app = module.createNestApplication(adapter(), { logger: false, forceCloseConnections: true });
    prepare?.(app);
    cleanUps.push(() => app.close());
    await app.listen(0, '127.0.0.1');
    return new Client(await app.getUrl());
  }

  it('leaves paths that applications often use to the host', async () => {
    const client = await listen(['Hello.'], {}, undefined, [UsualModule]);
    for (const path of usualPaths) expect([path, (await client.get(`/${path}`)).body]).toEqual([path, { host: 'own' }]);
    expect((await client.query(hello)).data).toMatchObject(hello);
  });

  it("serves Studio, its routes and metrics when asked, under a path beside the host's own", async () => {
    const options = { managementRoutes: true, metricsRoute: true, config: { knowledge: { policies: {} } } };
    const router = RouterModule.register([{ path: 'ai', module: AgentGatewayModule }]);
    const host = await listen(['Hello.'], options, undefined, [UsualModule, router]);
    for (const path of usualPaths) {
      expect([path, (await host.get(`/${path}`)).body]).toEqual([path, { host: 'own' }]);
      expect([path, (await host.get(`/ai/${path}`)).status]).toEqual([path, 200]);
    }
    const documents = [{ id: 'returns', title: 'Returns', text: 'Returns are free.' }];
    expect((await host.post('/ai/knowledge/policies/documents', { documents })).status).toBe(200);
    const found = await host.post('/ai/knowledge/policies/search', { query: 'returns' });
    expect(found.data.items).toMatchObject([{ document_id: 'returns' }]);
  });

  it('takes a multipart form that the host leaves unread', async () => {
    const host = await listen(['Seen.'], {}, (app) =>
      app
        .getHttpAdapter()
        .getInstance()
        .addContentTypeParser?.('multipart/form-data', async () => undefined),
    );
    const body =
      '--edge\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\nTerms.\r\n--edge--\r\n';
    const headers = { 'content-type': 'multipart/form-data; boundary=edge', 'x-user-id': 'ann' };
    expect((await host.query(body, { headers })).data).toMatchObject({ content: 'Seen.' });
  });

  it("answers, streams and keeps history under the host's prefix", async () => {
    const host = await listen([lookUp, 'It has shipped.', 'On Monday.'], {}, (app) =>
      app.setGlobalPrefix('api').enableCors(),
    );
    const client = new Client(`${host.url}/api`, { 'x-user-id': 'ann' });
    const { status, body, headers } = await client.query({ session_id: 'a/单', content: 'Where?', agent: null });
    expect(status).toBe(200);
    expect(body).toMatchObject({
      code: 0,
      trace_id: headers['x-trace-id'],
      data: { content: 'It has shipped.', tool_calls: [{ status: 'ok' }] },
    });

    const stream = await client.stream('/agent/stream', { session_id: 'a/单', content: 'When?' });
    expect(streamedText(await stream.done)).toBe('On Monday.');
    expect(stream.headers['access-control-allow-origin']).toBe('*');
    const path = `/sessions/${encodeURIComponent('a/单')}`;
    expect((await client.get(`${path}/messages?limit=5`)).data.items).toHaveLength(5);
    expect((await client.delete(path)).data.deleted).toBe(true);
    expectError(await client.get(`${path}/messages`), 'session_not_found');
    expectError(await client.query({ ...hello, sessionId: '1' }), 'invalid_request', /session_id/);
  });

  it("leaves the host's routes, pipes and errors alone", async () => {
    const client = await listen([], { env: { GATEWAY_API_KEY: 'a-key-for-these-tests-only-0123456789' } }, (app) =>
      app.useGlobalPipes(new ValidationPipe()),
    );
    expectError(await client.get('/agents'), 'unauthorized');

    const saved = await client.post('/notes', { text: 'Hi', camelCase: 1 });
    expect([saved.status, saved.body, saved.headers['x-trace-id']]).toEqual([201, { saved: 'Hi' }, undefined]);
    expect((await client.get('/health/live')).body).toEqual({ host: 'alive' });
    expect((await client.post('/notes', { text: 1 })).body).toMatchObject({
      statusCode: 400,
      message: ['text must be a string'],
    });
    expect((await client.get('/failing')).body).toMatchObject({ statusCode: 400, message: 'Our own words.' });
    for (const path of ['/nowhere', '/docs', '/health/ready'])
      expect((await client.get(path)).body.statusCode).toBe(404);
  });

  it.each([{}, { whitelist: true, forbidNonWhitelisted: true, transform: true }])(
    "keeps its own rules under the host's global ValidationPipe(%j)",
    async (options) => {
      const client = await listen(['Hello.'], {}, (app) => app.useGlobalPipes(new ValidationPipe(options)));
      expect((await client.query({ ...hello, session_id: 42, agent: null, time_zone: null })).body).toMatchObject({
        code: 0,
      });
      expect((await client.get('/sessions/42/messages?limit=1')).body).toMatchObject({
        code: 0,
        data: { items: [hello] },
      });
      expect((await client.get('/audit?limit=1&since=2020-01-01T00:00:00Z')).body).toMatchObject({ code: 0 });
      expectError(await client.query({ ...hello, sessionId: '1' }), 'invalid_request', /session_id/);
    },
  );

  it("keeps its envelope under the host's global interceptor", async () => {
    const wrapper = {
      intercept: (_context: unknown, next: CallHandler) => next.handle().pipe(map((result) => ({ result }))),
    };
    const client = await listen(['Hello.'], {}, (app) => app.useGlobalInterceptors(wrapper));
    expect((await client.get('/health/live')).body).toEqual({ result: { host: 'alive' } });
    expect((await client.query(hello)).body).toMatchObject({ code: 0, data: hello });
  });

  it("refuses a long integer that the host's parser has rounded", async () => {
    const client = await listen([]);
    expectError(await client.query({ ...hello, session_id: 9007199254740993n }), 'invalid_request', /session_id/);
    expectError(await client.query({ ...hello, metadata: { id: 9007199254740993n } }), 'invalid_request', /as text/);
  });

  it("uses the host's own check of credentials, which can fix the user and the tenant", async () => {
    const logins = new Map([
      ['Bearer one', { tenant: 'acme', userId: 'ann' }],
      ['Bearer two', { tenant: 'globex', userId: 'ann' }],
    ]);
    const options: AgentGatewayOptions = {
      authenticate({ headers }) {
        const login = logins.get(headers.authorization ?? '');
        if (!login) throw new GatewayError('unauthorized', 'Sign in first.');
        return { tenant: login.tenant, userId: login.userId, roles: ['invoke'] };
      },
    };
    const client = await listen(['Hello.'], options);
    const [acme, globex] = [client.with({ authorization: 'Bearer one' }), client.with({ authorization: 'Bearer two' })];

    expectError(await client.query(hello), 'unauthorized', /Sign in/);
    expectError(await acme.query({ ...hello, user_id: 'bob' }), 'forbidden');
    const { data } = await acme.query({ ...hello, session_id: '1' });
    expect(data.user_id).toBe('ann');
    expectError(await globex.get('/sessions/1/messages'), 'session_not_found');
    expectError(await globex.get(`/runs/${data.run_id}`), 'run_not_found');
  });

  it('aborts the model call when the reader of a stream leaves', async () => {
    const [reached, aborted] = [gate(), gate<unknown>()];
    const client = await listen([
      async ({ signal }) => {
        signal.addEventListener('abort', () => aborted.open(signal.reason));
        reached.open();
        throw await aborted;
      },
    ]);
    const stream = await client.stream('/agent/stream', hello);
    await reached;
    stream.close();
    expect(await aborted).toMatchObject({ error: 'run_cancelled' });
  });
});
