import { AgentCard, Message, Task, TaskStatusUpdateEvent } from '@a2a-js/sdk';
import { LegacyJsonRpcTransportHandler } from '@a2a-js/sdk/compat/v0_3/server';
import {
  AgentEvent,
  DefaultRequestHandler,
  InMemoryTaskStore,
  JsonRpcTransportHandler,
  ServerCallContext,
} from '@a2a-js/sdk/server';
import { startGateway } from '../support/gateway.js';
import { startUpstream } from '../support/upstream.js';
import { afterTest, startAgent, startService } from './harness.js';

const words = (text: string) => ({ messageId: 'reply', role: 'ROLE_AGENT', parts: [{ text }] });
const ended = (state: string, text: string) => ({ status: { state: `TASK_STATE_${state}`, message: words(text) } });
const made = (...parts: object[]) => ({ ...ended('COMPLETED', 'Done.'), artifacts: [{ artifactId: 'a', parts }] });

/** An agent on the official SDK. `answer` gives a task's fields, or text for a plain message. */
async function startRemote(version = '1.0', endpoint = '/rpc') {
  const about = { name: 'Billing', description: 'Knows invoices.', version: '1', capabilities: {} };
  const skills = [{ id: 'copy', name: 'Copies', description: 'Sends a copy.', tags: [] }];
  const card = {
    ...about,
    skills,
    supportedInterfaces: [{ url: endpoint, protocolBinding: 'JSONRPC', protocolVersion: version }],
  };
  const modes = { defaultInputModes: [], defaultOutputModes: [] };
  const legacyCard = { ...about, ...modes, skills, url: endpoint, protocolVersion: '0.3.0' };
  const remote = {
    heard: [] as any[],
    answer: (() => made({ text: 'Paid.' })) as (text: string) => any,
    intercept: undefined as ((request: any, response: any) => unknown) | undefined,
  };
  const handler = new DefaultRequestHandler(AgentCard.fromJSON(card), new InMemoryTaskStore(), {
    async execute({ userMessage, taskId, contextId }, bus) {
      remote.heard.push({ messageId: userMessage.messageId, taskId, contextId });
      const answer = remote.answer(userMessage.parts[0]!.content!.value);
      if (typeof answer === 'string')
        bus.publish(AgentEvent.message(Message.fromJSON({ ...words(answer), contextId })));
      else {
        bus.publish(AgentEvent.task(Task.fromJSON({ ...answer, ...ended('WORKING', ''), id: taskId, contextId })));
        bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ ...answer, taskId, contextId })));
      }
      bus.finished();
    },
    cancelTask: async () => undefined,
  });
  const transport = new (version === '1.0' ? JsonRpcTransportHandler : LegacyJsonRpcTransportHandler)(handler);
  const service = await startService(async ({ url, headers, body }, response) => {
    if (url === '/.well-known/agent-card.json') return version === '1.0' ? card : legacyCard;
    if (url !== '/rpc') return ((response.statusCode = 404), '');
    if (remote.intercept) return remote.intercept(JSON.parse(body), response);
    const reply = await transport.handle(body, new ServerCallContext({ requestedVersion: headers['a2a-version'] }));
    // The server SDK cannot write a long integer.
    return JSON.stringify(reply).replace(/"digits:(\d+)"/g, '$1');
  });
  return Object.assign(remote, service, { posts: () => service.requests.filter(({ method }) => method === 'POST') });
}

async function start(options = {}, version?: string) {
  const remote = await startRemote(version);
  const billing = { a2a: { url: remote.url }, startup_wait: '30s', ...options };
  const agent = await startAgent({ billing }, ['billing', 'read_state', 'write_state']);
  const ask = (message: string, request = {}, more = {}) => agent.call('billing', { message, ...more }, request);
  return { remote, ask, ...agent };
}

describe.each(['1.0', '0.3'])('an A2A %s agent', (version) => {
  it("is one tool, called with the caller's headers, the trace and the idempotency key", async () => {
    const { remote, ask, offered } = await start({ headers: { 'X-Key': 'fixed', 'X-User': '{user_id}' } }, version);
    expect((await offered()).billing.description).toMatch(/Knows invoices.*\n.*Sends a copy/);
    const { status, text, run } = await ask('Is it paid?');
    expect([status, text]).toEqual(['ok', 'Paid.']);
    const { headers } = remote.posts()[0]!;
    expect(headers).toMatchObject({ 'x-key': 'fixed', 'x-user': '42', 'idempotency-key': remote.heard[0].messageId });
    expect(headers.traceparent).toContain(run.trace_id);
  });

  it('keeps a context for each session, and continues the task that asked a question', async () => {
    const { remote, ask } = await start({}, version);
    remote.answer = (text) => (text === 'Copy' ? ended('INPUT_REQUIRED', 'Which invoice?') : made({ text: 'Sent.' }));
    const asked = await ask('Copy', { session_id: 'a' });
    expect(JSON.parse(asked.text)).toMatchObject({ status: 'input_required', question: 'Which invoice?' });
    await ask('No. 6', { session_id: 'b' }, { is_answer: true });
    expect((await ask('No. 7', { session_id: 'a' }, { is_answer: true })).text).toBe('Sent.');
    await ask('No. 8', { session_id: 'a' }, { is_answer: true });
    const [first, stranger, answer, later] = remote.heard;
    expect([answer.taskId, answer.contextId, later.contextId]).toEqual([
      first.taskId,
      first.contextId,
      first.contextId,
    ]);
    expect(later.taskId).not.toBe(first.taskId);
    expect(stranger.contextId).not.toBe(first.contextId);
  });
});

it.each([
  ['a plain message', 'Hello.', 'ok', 'Hello.'],
  ['a task without artifacts', ended('COMPLETED', 'Nothing to do.'), 'ok', 'Nothing to do.'],
  ['data', made({ data: { id: 'digits:9007199254740993' } }), 'ok', '{"id":9007199254740993}'],
  ['a file', made({ raw: 'AAAA', mediaType: 'image/png' }), 'ok', 'image/png'],
  ['a failed task', ended('FAILED', 'No such invoice.'), 'error', 'part of the work: No such invoice.'],
  ['a rejected task', ended('REJECTED', 'No such invoice.'), 'error', 'refused the task'],
])('reads %s', async (_name, answer, status, text) => {
  const { remote, ask, log } = await start();
  remote.answer = () => answer;
  expect(await ask('Go')).toMatchObject({ status, text: expect.stringContaining(text) });
  expect(log()).not.toContain('No such invoice');
});

const reply = ({ id }: any, fields: object) => ({ jsonrpc: '2.0', id, ...fields });
const refusal = (code: number) => (request: any) => reply(request, { error: { code, message: 'No.' } });
const working = (request: any) => reply(request, { result: { task: { id: 't', ...ended('WORKING', '') } } });

it.each([
  ['invalid parameters', refusal(-32602), 'error'],
  ['an internal error', refusal(-32603), 'unknown'],
  ['a broken connection', (_request: any, response: any) => void response.destroy(), 'unknown'],
  ['a page', () => '<html>', 'unknown'],
  [
    'a task that is then not found',
    (one: any) => (one.method === 'GetTask' ? refusal(-32001) : working)(one),
    'unknown',
  ],
])('sends a write once, and tells its outcome after %s', async (_name, intercept, status) => {
  const { remote, ask } = await start();
  remote.intercept = intercept;
  expect((await ask('Pay')).status).toBe(status);
  expect(remote.posts().filter(({ body }) => body.includes('SendMessage'))).toHaveLength(1);
});

it('follows a task that is still working, until the time-out', async () => {
  const { remote, ask } = await start({ timeout: '2s' });
  let state = made({ text: 'At last.' }) as object;
  remote.intercept = (one) => (one.method === 'GetTask' ? reply(one, { result: { id: 't', ...state } }) : working(one));
  expect((await ask('Pay')).text).toBe('At last.');
  state = ended('WORKING', '');
  expect((await ask('Pay')).status).toBe('unknown');
});

it('takes a description, an approval and a breaker', async () => {
  const options = {
    description: 'Mine.',
    approval: 'args.message == "Pay"',
    breaker: { failures: 1, fallback: 'Away.' },
  };
  const { remote, ask, offered } = await start(options);
  expect((await offered()).billing.description).toBe('Mine.');
  expect((await ask('Pay')).status).toBe('pending');
  await remote.stop();
  expect(await ask('Look')).toMatchObject({ status: 'error', text: expect.stringContaining('nothing was sent') });
  expect((await ask('Look')).text).toBe('Away.');
});

it("keeps the remote context out of the model's reach", async () => {
  const { ask, call } = await start();
  await ask('Go', { session_id: 'a' });
  expect((await call('read_state', {}, { session_id: 'a' })).text).toBe('{}');
  expect((await call('write_state', { name: 'gateway:a2a:billing', value: 1 })).text).toContain('reserved');
});

it('sends nothing to a host that only the card names', async () => {
  const other = await startService();
  const remote = await startRemote('1.0', `${other.url}/rpc`);
  const { call } = await startAgent({
    billing: { a2a: { url: remote.url, headers: { Authorization: 'Bearer secret' } } },
  });
  expect((await call('billing', { message: 'Go' })).text).toBe('Paid.');
  expect([other.requests, remote.posts()[0]!.headers.authorization]).toEqual([[], 'Bearer secret']);
});

it("finds the card from its own address or the endpoint's, and not from a misspelt one", async () => {
  const { url } = await startRemote();
  const at = (path: string) => ({ a2a: { url: url + path } });
  const { names } = await startAgent({ card: at('/.well-known/agent-card.json'), rpc: at('/rpc'), wrong: at('/rcp') });
  expect(await names()).toEqual(['card', 'rpc']);
});

async function startOwn(config: object, handler?: any) {
  const upstream = await startUpstream(handler);
  afterTest(upstream.close);
  const gateway = await startGateway({
    config: { models: { main: { base_url: upstream.url, model: 'm' } }, ...config },
  });
  afterTest(gateway.close);
  return gateway;
}

it('is a stage of a graph, which does not go on from a question', async () => {
  const remote = await startRemote();
  const graph = { ask: { tool: 'billing', input: { message: 'input' } } };
  const gateway = await startOwn({ tools: { billing: { a2a: { url: remote.url } } }, agents: { flow: { graph } } });
  expect((await gateway.query({ content: 'Is it paid?' })).data.content).toBe('Paid.');
  remote.answer = () => ended('INPUT_REQUIRED', 'Which?');
  expect((await gateway.query({ content: 'Is it paid?' })).body.error).toBe('workflow_failed');
});

it("asks another gateway's agent, and answers its question", async () => {
  const agents = { first: { instructions: 'No.' }, billing: { instructions: 'Bill.', ask_user: true } };
  const other = await startOwn({ agents }, ({ messages }: any) =>
    messages.at(-1).role === 'tool'
      ? `Sent: ${messages.at(-1).content}`
      : { calls: [{ name: 'ask_user', arguments: '{"question":"Which invoice?"}' }] },
  );
  const { call } = await startAgent({ billing: { a2a: { url: `${other.url}/a2a/billing` }, startup_wait: '30s' } });
  expect((await call('billing', { message: 'Copy' }, { session_id: 'a' })).text).toContain('Which invoice?');
  expect((await call('billing', { message: 'No. 7', is_answer: true }, { session_id: 'a' })).text).toMatch(
    /^Sent: .*No. 7/,
  );
  expect((await other.get('/runs')).data.items).toMatchObject([{ agent: 'billing', status: 'completed' }]);
});
