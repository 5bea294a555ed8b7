import { parse } from 'yaml';
import type { AgentGatewayOptions } from '../../src/options.js';
import { type BackendHandler, startBackend } from '../support/backend.js';
import { type Gateway, spawnGateway, startGateway, temporaryDirectory } from '../support/gateway.js';
import { embeddedStore, type TestStore } from '../support/stores.js';
import { type Outcome, startUpstream } from '../support/upstream.js';

/** What an agent's model says, given the last user message without the gateway's note on the date. */
export type Part = Outcome | ((input: string, body: any) => Outcome | Promise<Outcome>);

export interface Setting extends Omit<AgentGatewayOptions, 'config' | 'env'> {
  store?: TestStore;
  /** The entries of `agents:`, as YAML or as an object. The first is the default. One that has a part adds to it. */
  agents?: string | Record<string, any>;
  /** Each becomes an agent that has every tool. */
  parts?: Record<string, Part>;
  /** Added to the settings of the models `main` and `strong`. */
  model?: object;
  backend?: BackendHandler;
  /** More of gateway.yaml. */
  more?: object;
}

export const outage = { status: 503 };
export const json = (value: object) => JSON.stringify(value);
export const calls = (...made: [string, object?][]) => ({
  calls: made.map(([name, given]) => ({ name, arguments: given })),
});

/** One outcome for each request, and then the last again. */
export function inTurn(...outcomes: Part[]): Part {
  let count = 0;
  return (input, body) => play(outcomes[Math.min(count++, outcomes.length - 1)], input, body);
}

/** Makes these calls, and then answers with their results. */
export const using =
  (...made: [string, object?][]): Part =>
  (_input, { messages }) => {
    const turn = messages.slice(messages.findLastIndex(({ role }: any) => role === 'user'));
    const results = turn.filter(({ role }: any) => role === 'tool').map(({ content }: any) => content);
    return results.length > 0 ? results.join('\n') : calls(...made);
  };

export const stepsOf = ({ steps }: any) => steps.map(({ name, status }: any) => `${name} ${status}`);
export const toolsOf = ({ tool_calls: made }: any) => made.map(({ name, status }: any) => `${name} ${status}`);
export const decide = (gateway: Gateway, { id }: any, decision = 'approve') =>
  gateway.post(`/approvals/${id}`, { decision });

const play = (part: Part, input: string, body: any) => (typeof part === 'function' ? part(input, body) : part);
const nameIn = ({ messages: [{ content }] }: any) =>
  content.startsWith('Summarise') ? 'summary' : /^You are (\S+)\./.exec(content)![1]!;
const inputIn = ({ messages }: any): string =>
  messages.findLast(({ role }: any) => role === 'user').content.replace(/\n\n\[[^\n]*\d{4}-\d\d-\d\d[^\n]*$/, '');

const cleanUps: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

export function kept<Resource extends { close(): unknown }>(resource: Resource) {
  cleanUps.push(() => resource.close());
  return resource;
}

export function emptyDirectory() {
  const { path, remove } = temporaryDirectory();
  cleanUps.push(remove);
  return path;
}

/** A model, a backend and an empty store, which outlive the gateways that are started on them. */
export async function scene({
  store = embeddedStore,
  agents,
  parts = {},
  model,
  backend: handler,
  more,
  ...options
}: Setting) {
  const upstream = kept(await startUpstream((body) => play(parts[nameIn(body)], inputIn(body), body)));
  const backend = kept(await startBackend(handler));
  cleanUps.push(() => expect(upstream.violations).toEqual([]));
  const env = { DATA_DIR: emptyDirectory(), ...(await store.env()) };
  const tool = (name: string, method: string, approval = false) => ({
    description: name,
    parameters: { type: 'object', properties: { order: { type: 'integer' } } },
    http: { method, url: `${backend.url}/${name}` },
    approval,
  });
  const tools = { lookup: tool('lookup', 'GET'), refund: tool('refund', 'POST'), payout: tool('payout', 'POST', true) };
  const modelNamed = (name: string) => ({
    base_url: upstream.url,
    model: name,
    retries: 0,
    breaker: { failures: 1000 },
    ...model,
  });

  function configOf(given: Setting['agents'] = {}) {
    const all = typeof given === 'string' ? parse(given) : { ...given };
    for (const name of Object.keys(parts))
      all[name] = { instructions: `You are ${name}.`, tools: Object.keys(tools), ...all[name] };
    return { models: { main: modelNamed('main'), strong: modelNamed('strong') }, tools, agents: all, ...more };
  }
  const requests = (name: string) => upstream.requests.filter((body) => nameIn(body) === name);

  return {
    upstream,
    backend,
    parts,
    env,
    configOf,
    requests,
    inputs: (name: string) => requests(name).map(inputIn),
    /** The names of the tools that the backend was called as. */
    ledger: () => backend.ledger.map(({ path }) => path.slice(1)),
    start: (changed = agents) => startGateway({ ...options, env, config: configOf(changed) }).then(kept),
    spawn: () => spawnGateway({ env, config: configOf(agents) }).then(kept),
  };
}

/** A scene with one gateway on it. `ask` sends a message to the session `s`. */
export async function setUp(setting: Setting) {
  const set = await scene(setting);
  const gateway = await set.start();
  const ask = (content = 'Go.', more: object = {}) => gateway.query({ session_id: 's', content, ...more });
  return { ...set, gateway, ask };
}

/** Why a gateway with these agents does not start. */
export function refusalOf(agents: Setting['agents'], setting: Setting = {}) {
  return setUp({ agents, parts: { a: 'A', b: 'B' }, ...setting }).then(
    () => 'It started.',
    (error) => error.message,
  );
}
