import { randomUUID } from 'node:crypto';
import { type Backend, type BackendHandler, type BackendReply, startBackend } from '../support/backend.js';
import { type Answer, type Client, type StreamEvent, until } from '../support/client.js';
import {
  type Gateway,
  type GatewayOptions,
  spawnGateway,
  startGateway,
  temporaryDirectory,
} from '../support/gateway.js';
import type { TestStore } from '../support/stores.js';
import { type Handler, type Outcome, startUpstream, type Upstream } from '../support/upstream.js';

export const unique = () => randomUUID().slice(0, 13);
export const keyed = (key = unique()) => ({ headers: { 'idempotency-key': key } });
export const outage = { status: 503 };

/** A reply of the model that calls these tools, each given by its name or as a name and arguments. */
export const calling = (...calls: (string | [string, object | string])[]) => ({
  calls: calls.map((call) => (typeof call === 'string' ? { name: call } : { name: call[0], arguments: call[1] })),
});

/** A handler that gives one outcome per request, and stays with the last. */
export function inTurn(...outcomes: any[]) {
  let count = 0;
  return (...args: any[]) => {
    const outcome = outcomes[Math.min(count++, outcomes.length - 1)];
    return typeof outcome === 'function' ? outcome(...args) : outcome;
  };
}

/** One session, with the model's script for its messages and the backend's view of its tool calls. */
export class Conversation {
  readonly id = unique();

  /** The model's nth reply to the message is the nth step, however often it is asked for it. */
  message(...steps: (Outcome | Handler)[]) {
    const content = `message ${unique()}`;
    scripts.set(content, { steps, requests: this.requests });
    return { session_id: this.id, content };
  }

  /** What the model was sent. */
  readonly requests: any[] = [];

  /** The texts of one role in the model's latest request. */
  seenByModel(role: string): string[] {
    return this.requests
      .at(-1)
      .messages.flatMap((message: any) => (message.role === role ? [String(message.content)] : []));
  }

  /** How the backend answers this session's calls of a tool. */
  on(tool: string, ...replies: (BackendReply | BackendHandler)[]) {
    handlers.set(`${this.id}/${tool}`, inTurn(...replies));
  }

  /** What the backend has received for this session. */
  calls(tool?: string) {
    return backend.ledger.filter(
      ({ path, headers }) => headers['x-session'] === this.id && (!tool || path === `/${tool}`),
    );
  }

  /** Oldest first. */
  async runs(gateway: Client): Promise<any[]> {
    return (await gateway.get(`/runs?session_id=${this.id}`)).data.items.reverse();
  }

  /** Waits until its nth run is admitted. */
  run(gateway: Client, position = 0) {
    return until(async () => (await this.runs(gateway))[position]);
  }
}

const scripts = new Map<string, { steps: (Outcome | Handler)[]; requests: any[] }>();
const handlers = new Map<string, BackendHandler>();
const gateways: Gateway[] = [];
const directories: { remove(): void }[] = [];
export let upstream: Upstream;
export let backend: Backend;

const followScript: Handler = (body, ...rest) => {
  const position = body.messages.findLastIndex(({ role }: any) => role === 'user');
  const content = JSON.stringify(body.messages[position].content).match(/message [\w-]{13}/g)!;
  const { steps, requests } = scripts.get(content.at(-1)!)!;
  requests.push(body);
  const step = steps[body.messages.slice(position).filter(({ role }: any) => role === 'assistant').length];
  return typeof step === 'function' ? step(body, ...rest) : (step ?? 'Done.');
};

beforeAll(async () => {
  upstream = await startUpstream(followScript);
  backend = await startBackend((call) => handlers.get(`${call.headers['x-session']}${call.path}`)?.(call));
});

// Whatever a test did to a session, the model must never have been sent an invalid history.
afterEach(() => expect(upstream.violations.splice(0)).toEqual([]));

afterAll(async () => {
  await Promise.all([upstream.close(), backend.close()]);
  await Promise.all(gateways.map((gateway) => gateway.close()));
  for (const directory of directories) directory.remove();
});

export const tool = (name: string, method: string, more: object = {}) => ({
  description: name,
  parameters: { type: 'object', properties: { order: { type: 'integer' }, amount: { type: 'number' } } },
  http: { method, url: `${backend.url}/${name}`, headers: { 'X-Session': '{session_id}' } },
  ...more,
});

export const model = (more: object = {}) => ({
  base_url: upstream.url,
  model: 'scripted',
  retries: 0,
  breaker: { failures: 1000 },
  ...more,
});

/** Every agent has every tool, unless it lists its own. */
export function configuration({ models, tools: moreTools, agents: moreAgents, ...rest }: any = {}) {
  const tools = {
    lookup: tool('lookup', 'GET'),
    reserve: tool('reserve', 'PUT', { effect: 'idempotent' }),
    mail: tool('mail', 'POST'),
    refund: tool('refund', 'POST'),
    payout: tool('payout', 'POST', { approval: true }),
    ...moreTools,
  };
  const agents = Object.entries<object>({ orders: {}, ...moreAgents }).map(([name, settings]) => [
    name,
    { model: 'main', instructions: 'Help.', tools: Object.keys(tools), ...settings },
  ]);
  return { models: { main: model(), ...models }, tools, agents: Object.fromEntries(agents), ...rest };
}

/** The environment of an empty store that outlives its gateways. */
export async function lasting(store: TestStore) {
  const directory = temporaryDirectory();
  directories.push(directory);
  return { DATA_DIR: directory.path, ...(await store.env()) };
}

function kept<Started extends Gateway>(gateway: Started) {
  gateways.push(gateway);
  return gateway;
}

export const start = (env: GatewayOptions['env'], settings?: object) =>
  startGateway({ env, config: configuration(settings) }).then(kept);

export const spawn = (env: GatewayOptions['env'], settings?: object) =>
  spawnGateway({ env, config: configuration(settings) }).then(kept);

/** Two replicas for the enclosing `describe`. The embedded store has one process, so there both are the same. */
export function replicas(store: TestStore, settings?: () => object) {
  const pair = {} as { one: Gateway; two: Gateway };
  beforeAll(async () => {
    const env = await store.env();
    pair.one = await start(env, settings?.());
    pair.two = store.name === 'redis' ? await start(env, settings?.()) : pair.one;
  });
  afterAll(() => Promise.all([pair.one.close(), pair.two.close()]));
  return pair;
}

export function runWhen(gateway: Client, runId: string, status: string) {
  return until(async () => {
    const { data } = await gateway.get(`/runs/${runId}`);
    return data?.status === status && data;
  });
}

export const decide = (gateway: Client, { id }: { id: string }, decision: string, more: object = {}) =>
  gateway.post(`/approvals/${id}`, { decision, ...more });

export const statuses = ({ tool_calls: calls }: any) => calls.map(({ name, status }: any) => `${name} ${status}`);
export const refusal = ({ status, body }: Answer) => `${status} ${body.error}`;

/** The envelope of a stream's one closing event. */
export function closing(events: StreamEvent[]) {
  expect(events.filter(({ event }) => event === 'run.finished')).toEqual([events.at(-1)]);
  return events.at(-1)!.data;
}

/** Waits until this many retries of a run have joined it on this gateway. */
export const joined = ({ logs }: Gateway, runId: string, count = 1) =>
  until(() => logs.filter((line) => line.msg === 'retry joined its run' && line.run_id === runId).length >= count);

/** Sends a request, and hangs up at `moment`, as a client does at its read time-out. */
export async function abandon(gateway: Client, path: string, body: object, moment: Promise<unknown>, options = {}) {
  const controller = new AbortController();
  const reply = gateway.post(path, body, { ...options, signal: controller.signal });
  await moment;
  controller.abort();
  await expect(reply).rejects.toThrow();
  // The closed connection reached the gateway before these did.
  for (let count = 0; count < 2; count++) await gateway.get('/health/live');
}
