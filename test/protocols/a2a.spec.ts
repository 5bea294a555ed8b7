import { randomUUID } from 'node:crypto';
import { GetTaskRequest, ListTasksRequest, SendMessageRequest, StreamResponse, Task } from '@a2a-js/sdk';
import { ClientFactory } from '@a2a-js/sdk/client';
import { TaskNotCancelableError, TaskNotFoundError, UnsupportedOperationError } from '@a2a-js/sdk/errors';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { AgentGatewayModule } from '../../src/index.js';
import { createLogger } from '../../src/observability/index.js';
import { type Backend, Gate, startBackend } from '../support/backend.js';
import { type Client, until } from '../support/client.js';
import { type Gateway, startGateway, temporaryDirectory } from '../support/gateway.js';
import { hasRedis, startRedis } from '../support/redis.js';
import { chunk, type Handler, openStream, type Outcome, startUpstream, type Upstream } from '../support/upstream.js';

let upstream: Upstream;
let backend: Backend;
let gateway: Gateway;
let agent: Awaited<ReturnType<typeof connect>>;

const refund = (amount: number) => ({ text: 'One moment.', calls: [{ name: 'refund', arguments: { amount } }] });
const question = { calls: [{ name: 'ask_user', arguments: { question: 'Which order?', options: ['A', 'B'] } }] };
const message = (text: string, fields: object = {}) => ({
  messageId: randomUUID(),
  role: 'ROLE_USER',
  parts: [{ text }],
  ...fields,
});
const answer = (task: any) => task.artifacts[0].parts[0].text;

function script(...steps: (Outcome | Handler)[]) {
  upstream.handler = (...request) => {
    const step = steps.length > 1 ? steps.shift() : steps[0];
    return typeof step === 'function' ? step(...request) : step;
  };
}

function config(rest: object = {}) {
  return {
    models: { main: { base_url: upstream.url, model: 'fake', retries: 1, breaker: { failures: 1000 } } },
    tools: {
      refund: {
        description: 'Refund an order.',
        parameters: { type: 'object', properties: { amount: { type: 'number' } } },
        http: { method: 'POST', url: `${backend.url}/refunds` },
        approval: 'args.amount > 500',
      },
    },
    agents: {
      orders: { description: 'Answers about orders.', instructions: 'Orders.', tools: ['refund', 'ask_user'] },
      payroll: { instructions: 'Payroll.' },
      helper: { instructions: 'Hidden.', internal: true },
      triage: { pipeline: ['helper', 'payroll'] },
    },
    ...rest,
  };
}

/** The official client, with its requests and replies as JSON. */
async function connect(url: string, key?: string) {
  const client = await new ClientFactory().createFromUrl(url);
  const options = { serviceParameters: key ? { Authorization: `Bearer ${key}` } : {} };
  const json = (task: unknown): any => Task.toJSON(task as Task);
  function listen(stream: AsyncIterable<StreamResponse>) {
    const events: any[] = [];
    const done = (async () => {
      for await (const event of stream) events.push(StreamResponse.toJSON(event));
      return events;
    })();
    return Object.assign(done, { events });
  }
  return {
    send: async (message: object, rest: object = {}) =>
      json(await client.sendMessage(SendMessageRequest.fromJSON({ message, ...rest }), options)),
    stream: (message: object, signal?: AbortSignal) =>
      listen(client.sendMessageStream(SendMessageRequest.fromJSON({ message }), { ...options, signal })),
    get: async (id: string, historyLength?: number) =>
      json(await client.getTask(GetTaskRequest.fromJSON({ id, historyLength }), options)),
    list: (params: object) => client.listTasks(ListTasksRequest.fromJSON(params), options),
    cancel: async (id: string) => json(await client.cancelTask({ id, tenant: '', metadata: undefined }, options)),
    subscribe: (id: string) => listen(client.resubscribeTask({ id, tenant: '' }, options)),
    card: () => client.getAgentCard(options),
  };
}

/** The text that a reader of these events ends up with. */
function streamed(events: any[]) {
  const chunks = events.flatMap(({ artifactUpdate }) => artifactUpdate ?? []);
  return chunks.reduce((text, { append, artifact }) => (append ? text : '') + artifact.parts[0].text, '');
}

const statesOf = (events: any[]) =>
  events.flatMap(({ task, statusUpdate }) => (task ?? statusUpdate)?.status.state.slice(11) ?? []);
const rpc = (client: Client, method: string, params: unknown) =>
  client.post('/a2a', { jsonrpc: '2.0', id: 7, method, params });

beforeAll(async () => {
  [upstream, backend] = await Promise.all([startUpstream(), startBackend()]);
  gateway = await startGateway({ config: config() });
  agent = await connect(gateway.url);
});
beforeEach(() => {
  upstream.requests.length = backend.ledger.length = 0;
  script('Hello there.');
});
afterEach(() => expect(upstream.violations).toEqual([]));
afterAll(() => Promise.all([gateway.close(), upstream.close(), backend.close()]));

describe('sending a message', () => {
  it('makes a task that is a run, in a context that is a session', async () => {
    const first = await agent.send(message('Hi', { metadata: { channel: 'web' } }));
    expect([first.status.state, answer(first)]).toEqual(['TASK_STATE_COMPLETED', 'Hello there.']);
    const { data } = await gateway.get(`/runs/${first.id}`);
    expect(data).toMatchObject({ session_id: first.contextId, agent: 'orders', metadata: { channel: 'web' } });

    const second = await agent.send(message('Again', { contextId: first.contextId }));
    expect(second.id).not.toBe(first.id);
    expect(upstream.requests[1].messages.map(({ role }: any) => role)).toEqual(['system', 'user', 'assistant', 'user']);
  });

  it('goes to the agent that its skill or its address names', async () => {
    await agent.send(message('Hi'), { metadata: { skill: 'payroll' } });
    await (await connect(`${gateway.url}/a2a/payroll/`)).send(message('Hi'));
    expect(upstream.requests.map(({ messages }) => messages[0].content.slice(0, 8))).toEqual(['Payroll.', 'Payroll.']);
    await expect(agent.send(message('Hi', { metadata: { skill: 'helper' } }))).rejects.toThrow(/no agent named helper/);
  });

  it("is accepted at the address with a slash, as Python's clients send it", async () => {
    const call = { jsonrpc: '2.0', id: 1, method: 'SendMessage', params: { message: message('Hi') } };
    expect(answer((await gateway.post('/a2a/', call)).body.result.task)).toBe('Hello there.');
  });

  it('runs a message id once, and refuses it for other words', async () => {
    script(refund(5), 'Refunded.');
    const sent = message('Refund it');
    const tasks = await Promise.all([agent.send(sent), agent.send(sent)]);
    expect([...tasks, await agent.send(sent)].map(({ id }) => id)).toEqual(Array(3).fill(tasks[0].id));
    expect(streamed(await agent.stream(sent))).toBe('Refunded.');
    await expect(agent.send({ ...sent, parts: [{ text: 'Other' }] })).rejects.toThrow(/another body/);
    expect(backend.ledger).toHaveLength(1);
  });

  it('passes on data with every digit, continues the trace, and returns structured output as data', async () => {
    script('{"total":3}');
    const output_schema = { type: 'object', properties: { total: { type: 'number' } } };
    const parts = [{ text: 'Sum' }, { data: { id: 9007199254740993n } }];
    const traced = gateway.with({ traceparent: `00-${'ab'.repeat(16)}-${'cd'.repeat(8)}-01` });
    const { body } = await rpc(traced, 'SendMessage', {
      message: message('', { parts, metadata: { output_schema, skill: 'payroll' } }),
    });
    expect(upstream.requests[0].messages[1].content).toContain('Sum\n{"id":9007199254740993}');
    expect(body.result.task.artifacts[0].parts[1].data).toEqual({ total: 3 });
    expect(body.result.task.metadata.traceId).toBe('ab'.repeat(16));
  });

  it('returns at once when asked to, and can then be cancelled', async () => {
    const gate = new Gate();
    script(gate.before('Late.'));
    const { id, status } = await agent.send(message('Hi'), { configuration: { returnImmediately: true } });
    expect(status.state).toBe('TASK_STATE_SUBMITTED');
    await gate.reached;
    expect((await agent.get(id)).status.state).toBe('TASK_STATE_WORKING');
    expect((await agent.cancel(id)).status.state).toBe('TASK_STATE_CANCELED');
    await expect(agent.cancel(id)).rejects.toBeInstanceOf(TaskNotCancelableError);
    await expect(agent.subscribe(id)).rejects.toBeInstanceOf(UnsupportedOperationError);
    gate.open();
  });

  it('reports a cut-off answer as a failed task, with no artifact', async () => {
    script({ text: 'It ha', finish: 'length' });
    const task = await agent.send(message('Hi'));
    expect(task.status).toMatchObject({
      state: 'TASK_STATE_FAILED',
      message: { parts: [{}, { data: { error: 'output_limit' } }] },
    });
    expect(task.artifacts).toBeUndefined();
  });
});

describe('a stream', () => {
  it('has the task, the answer as it comes, and the last status', async () => {
    const gate = new Gate();
    script(refund(5), async (_body, _request, response) => {
      openStream(response, chunk({ content: 'It is ' }));
      await gate.pass();
      response.end(chunk({ content: 'done.' }, 'stop') + 'data: [DONE]\n\n');
    });
    const stream = agent.stream(message('Refund it'));
    await until(() => streamed(stream.events) === 'It is ');
    gate.open();
    const events = await stream;
    expect([Object.keys(events[0]), statesOf(events), streamed(events)]).toEqual([
      ['task'],
      ['WORKING', 'COMPLETED'],
      'It is done.',
    ]);
    expect(events.filter(({ artifactUpdate }) => artifactUpdate?.lastChunk)).toEqual([events.at(-2)]);
  });

  it('replaces the text of a model call that broke off', async () => {
    const gate = new Gate();
    script(async (_body, _request, response) => {
      openStream(response, chunk({ content: 'Wrong ' }));
      await gate.pass();
      response.destroy();
    }, 'Right.');
    const stream = agent.stream(message('Hi'));
    await until(() => streamed(stream.events) === 'Wrong ');
    gate.open();
    expect(streamed(await stream)).toBe('Right.');
  });

  it("has a workflow's answer, and not its stages' work", async () => {
    script('A draft.', 'The answer.');
    const events = await agent.stream(message('Hi', { metadata: { skill: 'triage' } }));
    expect(streamed(events)).toBe('The answer.');
    expect(JSON.stringify(events)).not.toContain('draft');
  });

  it('leaves its task running when it is closed', async () => {
    const [gate, leaving] = [new Gate(), new AbortController()];
    script(gate.before('Still done.'));
    const stream = agent.stream(message('Hi'), leaving.signal);
    const { task } = await until(() => stream.events[0]);
    leaving.abort();
    await expect(stream).rejects.toThrow();
    const again = agent.subscribe(task.id);
    await until(() => again.events[0]);
    gate.open();
    expect(streamed(await again)).toBe('Still done.');
  });
});

describe('a question from the agent', () => {
  it('needs input, and is answered once by the next message', async () => {
    script(question, 'Order A has shipped.');
    const { id, contextId, status } = await agent.send(message('Where is it?'));
    expect([status.state, status.message.parts[0].text]).toEqual(['TASK_STATE_INPUT_REQUIRED', 'Which order? (A / B)']);
    await expect(agent.send(message('A', { taskId: id, contextId: 'other' }))).rejects.toThrow(/another context/);

    const reply = message('A', { taskId: id });
    const [done, retried] = [await agent.send(reply), await agent.send(reply)];
    expect([done.id, done.contextId, answer(done)]).toEqual([id, contextId, 'Order A has shipped.']);
    expect(retried).toEqual(done);
    await expect(agent.send(message('B', { taskId: id }))).rejects.toBeInstanceOf(UnsupportedOperationError);
    expect(upstream.requests).toHaveLength(2);

    const said = async (length?: number) =>
      (await agent.get(id, length)).history?.map(({ role, parts }: any) => `${role} ${parts[0].text}`);
    expect(await said()).toEqual(['ROLE_USER Where is it?', 'ROLE_AGENT Which order?', 'ROLE_USER A']);
    expect([await said(1), await said(0)]).toEqual([['ROLE_USER A'], undefined]);
  });

  (hasRedis ? it : it.skip)('is followed on one replica while another takes the answer', async () => {
    const redis = await startRedis();
    const replicas = await Promise.all(
      [1, 2].map(() => startGateway({ config: config(), env: { REDIS_URL: redis.url } })),
    );
    try {
      const [one, other] = await Promise.all(replicas.map(({ url }) => connect(url)));
      script(question, 'Shipped.');
      const asking = await one!.stream(message('Where is it?'));
      expect(statesOf(asking)).toEqual(['WORKING', 'INPUT_REQUIRED']);
      const { id } = asking[0].task;
      const following = one!.subscribe(id);
      await until(() => following.events[0]);
      await other!.send(message('A', { taskId: id }));
      const events = await following;
      expect([statesOf(events)[0], statesOf(events).at(-1), streamed(events)]).toEqual([
        'INPUT_REQUIRED',
        'COMPLETED',
        'Shipped.',
      ]);
    } finally {
      await Promise.all(replicas.map((replica) => replica.close()));
      await redis.close();
    }
  });
});

it("lists a context's tasks, newest first, by page and by state", async () => {
  const contextId = randomUUID();
  script('One.', 'Two.', question);
  const tasks = [];
  for (const text of ['1', '2', '3']) {
    tasks.push(await agent.send(message(text, { contextId })));
    await new Promise((resolve) => setTimeout(resolve, 2));
  }
  const first = await agent.list({ contextId, pageSize: 2 });
  const second = await agent.list({ contextId, pageToken: first.nextPageToken, includeArtifacts: true });
  expect([...first.tasks, ...second.tasks].map(({ id, artifacts }) => [id, artifacts.length])).toEqual([
    [tasks[2].id, 0],
    [tasks[1].id, 0],
    [tasks[0].id, 1],
  ]);
  expect(second.nextPageToken).toBe('');
  for (const filter of [{ status: 'TASK_STATE_INPUT_REQUIRED' }, { statusTimestampAfter: tasks[2].status.timestamp }]) {
    expect((await agent.list({ contextId, ...filter })).tasks.map(({ id }) => id)).toEqual([tasks[2].id]);
  }
});

describe('a bad request', () => {
  it.each<[string, string, unknown, number]>([
    ['an unknown method', 'constructor', {}, -32601],
    ['a method of version 0.3', 'message/send', {}, -32009],
    ['parameters as a list', 'GetTask', [], -32602],
    ['no message', 'SendMessage', {}, -32602],
    ['no message id', 'SendMessage', { message: message('Hi', { messageId: '' }) }, -32602],
    ['a long message id', 'SendMessage', { message: message('Hi', { messageId: 'x'.repeat(257) }) }, -32602],
    ['a part that is null', 'SendMessage', { message: message('', { parts: [null] }) }, -32602],
    ['text that is an object', 'SendMessage', { message: message('', { parts: [{ text: {} }] }) }, -32602],
    ['blank text', 'SendStreamingMessage', { message: message(' ') }, -32602],
    ['a file', 'SendMessage', { message: message('', { parts: [{ raw: 'AA==', mediaType: 'x/y' }] }) }, -32005],
    ['an unknown task', 'SendMessage', { message: message('Hi', { taskId: 'none' }) }, -32001],
    ['a page too large', 'ListTasks', { pageSize: 101 }, -32602],
    ['push notifications', 'CreateTaskPushNotificationConfig', {}, -32003],
  ])('with %s gets its error code', async (_name, method, params, code) => {
    expect((await rpc(gateway, method, params)).body).toMatchObject({ jsonrpc: '2.0', id: 7, error: { code } });
    expect(upstream.requests).toEqual([]);
  });

  it('that is no JSON-RPC request, or of another version, is answered in JSON-RPC', async () => {
    const codeOf = async (body: unknown, headers = {}) =>
      (await gateway.post('/a2a', body, { headers })).body.error.code;
    expect(await codeOf('{"jsonrpc":')).toBe(-32700);
    expect(await codeOf('{}', { 'content-type': 'text/plain' })).toBe(-32005);
    expect(await codeOf([])).toBe(-32600);
    expect(await codeOf({ jsonrpc: '2.0', id: 1, method: 'ListTasks' }, { 'a2a-version': '2.0' })).toBe(-32009);
  });
});

describe('with credentials', () => {
  let guarded: Gateway;
  const as = (key: string) => guarded.with({ Authorization: `Bearer ${key}` });

  beforeAll(async () => {
    const keys = [
      { key: 'caller', tenant: 'acme', agents: ['orders'] },
      { key: 'boss', tenant: 'acme', roles: ['approve'] },
      { key: 'rival', tenant: 'rival' },
    ];
    const limits = { tenants: { rival: { per_tenant: { rate: { requests: 1, per: '1h' } } } } };
    guarded = await startGateway({ config: config({ auth: { keys }, limits }) });
  });
  afterAll(() => guarded.close());

  it('shows on the card only the agents that the caller may ask', async () => {
    const path = '/.well-known/agent-card.json';
    const skills = (card: any) => card.skills.map(({ id }: any) => id);
    const stranger = await guarded.get(path);
    expect(stranger.text).not.toMatch(/orders|payroll/);
    expect(stranger.body.securityRequirements).toHaveLength(1);
    expect(stranger.headers['cache-control']).toMatch(/^private/);
    expect((await guarded.get(`/a2a/orders${path}`)).text.replaceAll('orders', 'nobody')).toBe(
      (await guarded.get(`/a2a/nobody${path}`)).text,
    );
    expect(skills((await as('rival').get(path)).body)).toEqual(['orders', 'payroll', 'triage']);
    expect(skills(await (await connect(guarded.url, 'caller')).card())).toEqual(['orders']);
    expect([(await as('caller').get(`/a2a/payroll${path}`)).status, (await as('wrong').get(path)).status]).toEqual([
      404, 401,
    ]);

    const proxied = guarded.with({
      'x-forwarded-proto': 'https',
      'x-forwarded-host': 'agents.example',
      'x-forwarded-prefix': '/ai',
    });
    expect((await proxied.get(path)).body.supportedInterfaces[0].url).toBe('https://agents.example/ai/a2a');
  });

  it('holds callers to their roles, agents, tenants and limits', async () => {
    const statusOf = async (client: Client, metadata?: object) => {
      const { status, body, headers } = await rpc(client, 'SendMessage', { message: message('Hi'), metadata });
      return [status, body.error?.data[0].reason, 'retry-after' in headers];
    };
    expect(await statusOf(guarded)).toEqual([401, 'UNAUTHORIZED', false]);
    expect(await statusOf(as('boss'))).toEqual([403, 'FORBIDDEN', false]);
    expect(await statusOf(as('caller'), { skill: 'payroll' })).toEqual([403, 'FORBIDDEN', false]);
    const [caller, rival] = [await connect(guarded.url, 'caller'), await connect(guarded.url, 'rival')];
    const { id } = await rival.send(message('Hi'));
    expect(await statusOf(as('rival'))).toEqual([429, 'RATE_LIMITED', true]);
    await expect(caller.get(id)).rejects.toBeInstanceOf(TaskNotFoundError);
    await expect(caller.cancel(id)).rejects.toBeInstanceOf(TaskNotFoundError);
    expect((await caller.list({})).tasks).toEqual([]);
  });

  it('lets only a decision by an approver continue a task that waits for approval', async () => {
    const [caller, boss] = [await connect(guarded.url, 'caller'), await connect(guarded.url, 'boss')];
    script(refund(900), 'Refunded.');
    const { id: taskId, status } = await caller.send(message('Refund it'));
    const [pending] = status.message.parts[1].data.pending;
    expect([status.state, pending.arguments]).toEqual(['TASK_STATE_INPUT_REQUIRED', { amount: 900 }]);
    const decision = (decision: string) =>
      message('', { taskId, parts: [{ data: { approval_id: pending.id, decision } }] });

    await expect(caller.send(message('approve', { taskId }))).rejects.toThrow(/waits for an approval/);
    await expect(caller.send(decision('approve'))).rejects.toThrow(/role approve/);
    expect(backend.ledger).toEqual([]);
    expect(streamed(await boss.stream(decision('approve')))).toBe('Refunded.');
    expect(answer(await boss.send(decision('approve')))).toBe('Refunded.');
    await expect(boss.send(decision('deny'))).rejects.toThrow(/already/);
    expect(backend.ledger).toHaveLength(1);
  });

  it("does not show an approver the conversation, which is not that role's to read", async () => {
    const [caller, boss] = [await connect(guarded.url, 'caller'), await connect(guarded.url, 'boss')];
    script(refund(900), 'Refunded.');
    const { id: taskId, status } = await caller.send(message('Refund it, I am ill'));
    const data = { approval_id: status.message.parts[1].data.pending[0].id, decision: 'approve' };
    const task = await boss.send(message('', { taskId, parts: [{ data }] }), { configuration: { historyLength: 9 } });
    expect(answer(task)).toBe('Refunded.');
    expect(JSON.stringify(task)).not.toContain('I am ill');
  });
});

it('stays out of the OpenAPI document', async () => {
  expect(Object.keys((await gateway.get('/openapi.json')).body.paths).join()).not.toMatch(/a2a|agent-card/);
});

it.each([
  ['Express', () => new ExpressAdapter()],
  ['Fastify', () => new FastifyAdapter()],
])("works inside an application on %s, under that application's prefix", async (_name, adapter) => {
  const directory = temporaryDirectory();
  const options = { config: config() as any, env: { DATA_DIR: directory.path }, logger: createLogger('silent') };
  const module = await Test.createTestingModule({ imports: [AgentGatewayModule.forRoot(options)] }).compile();
  const app = module.createNestApplication(adapter()).setGlobalPrefix('api');
  await app.listen(0, '127.0.0.1');
  try {
    const hosted = await connect(`${await app.getUrl()}/api/`);
    expect(answer(await hosted.send(message('Hi')))).toBe('Hello there.');
    expect(streamed(await hosted.stream(message('Hi')))).toBe('Hello there.');
  } finally {
    await app.close();
    directory.remove();
  }
});
