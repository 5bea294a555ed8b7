import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { errorCodes, type ErrorName } from '../../src/core/errors.js';
import type { Answer, Client } from '../support/client.js';
import { type Gateway, type GatewayOptions, startGateway } from '../support/gateway.js';
import { embeddedStore } from '../support/stores.js';
import { type Handler, type Outcome, startUpstream, type Upstream } from '../support/upstream.js';

export const instructions = 'You help customers with their orders.';
export const lookUp = (order_id = '12345') => ({ calls: [{ name: 'get_order', arguments: { order_id } }] });
export const newSession = () => randomUUID();
export const sessionPath = (id: unknown) => `/sessions/${encodeURIComponent(String(id))}`;
export const rolesOf = (messages: any[]) => messages.map(({ role }) => role);

/** Something that a test and a server wait for each other at. */
export function gate<T = void>() {
  let open!: (value: T) => void;
  return Object.assign(new Promise<T>((resolve) => (open = resolve)), { open });
}

/** A handler that never answers. `reached` gives its response, and `aborted` resolves when the gateway hangs up. */
export function hang(begin?: (response: ServerResponse) => unknown) {
  const [reached, aborted] = [gate<ServerResponse>(), gate()];
  const handler = (_body: unknown, _request: unknown, response: ServerResponse) => {
    response.on('close', () => aborted.open());
    begin?.(response);
    reached.open(response);
  };
  return Object.assign(handler, { reached, aborted });
}

/** A handler that answers once `release` is opened. */
export function hold(outcome: Outcome) {
  const [reached, release] = [gate(), gate()];
  const handler = () => (reached.open(), release.then(() => outcome));
  return Object.assign(handler, { reached, release });
}

export function expectError({ status, headers, body }: Answer, error: ErrorName, message: RegExp = /\w/) {
  expect(body).toMatchObject({ code: errorCodes[error], error, message: expect.stringMatching(message) });
  expect(Object.keys(body).sort()).toEqual(['code', 'data', 'error', 'message', 'trace_id']);
  expect(status).toBe(Math.floor(body.code / 100));
  expect(body.trace_id).toMatch(/^[0-9a-f]{32}$/);
  expect(headers).toMatchObject({ 'x-error': error, 'x-trace-id': body.trace_id });
  if (status === 429 || status === 503) expect(headers['retry-after']).toMatch(/^[1-9]\d*$/);
}

export async function messagesOf(client: Client, session: unknown): Promise<any[]> {
  const { status, data } = await client.get(`${sessionPath(session)}/messages?limit=1000`);
  expect(status).toBe(200);
  return data.items;
}

interface Call {
  url: string;
  headers: IncomingHttpHeaders;
  body: string;
}

/** A model, an order service, and gateways whose agents use them. */
export class Shop {
  upstream!: Upstream;
  gateway!: Gateway;
  /** What the order service was asked. */
  calls: Call[] = [];
  /** The order service's answer: JSON text, or nothing when it deals with the response itself. */
  serve!: (call: Call, request: unknown, response: ServerResponse) => string | void;
  private readonly gateways: Gateway[] = [];
  private readonly service = createServer(async (request, response) => {
    const call = { url: request.url!, headers: request.headers, body: await text(request).catch(() => '') };
    this.calls.push(call);
    const reply = this.serve(call, request, response);
    if (typeof reply === 'string') response.setHeader('content-type', 'application/json').end(reply);
  });

  /** Each of `agents` is the default agent with these keys changed. */
  config(agents: Record<string, object> = {}) {
    const url = `http://127.0.0.1:${(this.service.address() as AddressInfo).port}`;
    const model = { base_url: this.upstream.url, model: 'fake', retries: 0, breaker: { failures: 1000 } };
    const takes = (type: string) => ({ type: 'object', properties: { order_id: { type } }, required: ['order_id'] });
    const order = {
      description: 'Look up an order.',
      parameters: takes('string'),
      http: { url: `${url}/orders/{order_id}` },
    };
    const orders = { description: 'Answers about orders.', instructions, tools: ['get_order'] };
    return {
      models: {
        main: model,
        priced: { ...model, price: { input: 1000, output: 2000 } },
        retrying: { ...model, retries: 1 },
        impatient: { ...model, timeouts: { first_token: '100ms' } },
        small: { ...model, context_window: 2000 },
      },
      tools: {
        get_order: order,
        get_order_hastily: { ...order, timeout: '100ms' },
        list_orders: { description: 'List orders.', http: { url: `${url}/orders` }, bind: { customer: 'user_id' } },
        ship_order: {
          description: 'Ship an order.',
          parameters: takes('integer'),
          http: { method: 'POST', url: `${url}/shipments` },
          bind: { depot: 'metadata.depot' },
        },
      },
      agents: {
        orders,
        ...Object.fromEntries(Object.entries(agents).map(([name, keys]) => [name, { ...orders, ...keys }])),
      },
      // No renewal or take-over, however busy the machine is.
      sessions: { lease: '5m' },
    };
  }

  /** Another gateway, which is closed with the shop. */
  async start({ config = this.config(), env }: GatewayOptions = {}) {
    const gateway = await startGateway({ config, env });
    this.gateways.push(gateway);
    return gateway;
  }

  /** The model's next replies. The last one repeats. */
  script(...steps: (Outcome | Handler)[]) {
    this.upstream.handler = (...request) => {
      const step = steps.length > 1 ? steps.shift() : steps[0];
      return typeof step === 'function' ? step(...request) : step;
    };
  }

  /** The messages that the model was sent last. */
  get prompt(): any[] {
    return this.upstream.requests.at(-1).messages;
  }

  /** Asks the default agent something new, and resolves to the prompt, which the strict upstream has accepted. */
  async expectNextTurn(session_id: string, client: Client = this.gateway) {
    this.script('Still here.');
    const { body } = await client.query({ session_id, content: 'Are you still there?' });
    expect(body).toMatchObject({ code: 0, data: { status: 'completed', content: 'Still here.', degraded: false } });
    return this.prompt;
  }

  async open() {
    this.upstream = await startUpstream();
    await once(this.service.listen(0, '127.0.0.1'), 'listening');
  }

  reset() {
    this.upstream.requests.length = this.upstream.violations.length = this.calls.length = 0;
    this.script('Hello.');
    this.serve = () => '{"status":"shipped"}';
  }

  async close() {
    await Promise.all(this.gateways.map((gateway) => gateway.close()));
    this.service.close().closeAllConnections();
    await this.upstream.close();
  }
}

/** A shop for the enclosing `describe`. Any test fails in which the upstream was sent an invalid history. */
export function useShop(store = embeddedStore, agents?: Record<string, object>) {
  const shop = new Shop();
  beforeAll(async () => {
    await shop.open();
    shop.gateway = await shop.start({ config: shop.config(agents), env: await store.env() });
  });
  beforeEach(() => shop.reset());
  afterEach(() => expect(shop.upstream.violations).toEqual([]));
  afterAll(() => shop.close());
  return shop;
}
