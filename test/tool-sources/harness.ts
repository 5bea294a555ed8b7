import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { startGateway } from '../support/gateway.js';
import { startUpstream } from '../support/upstream.js';

const cleanups: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});
export const afterTest = (cleanup: () => unknown) => void cleanups.push(cleanup);

export interface Received {
  method: string;
  url: string;
  headers: Record<string, any>;
  body: string;
}

/** A server that keeps its port while it is stopped. Whatever the handler returns is sent as the body. */
export async function startService(handler: (request: Received, response: ServerResponse) => unknown = () => '{}') {
  const server = createServer(async (request: IncomingMessage, response) => {
    const received = {
      method: request.method!,
      url: request.url!,
      headers: request.headers,
      body: await text(request),
    };
    service.requests.push(received);
    const body = await service.handler(received, response);
    if (body !== undefined) response.end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const service = {
    url: `http://127.0.0.1:${port}`,
    requests: [] as Received[],
    handler,
    stop: () => new Promise((resolve) => server.close(resolve).closeAllConnections()),
    resume: () => once(server.listen(port, '127.0.0.1'), 'listening'),
  };
  afterTest(service.stop);
  return service;
}

/** Serves a document at /v3/api-docs, and answers everything else with `answer`. */
export async function startApi(document: unknown) {
  const api = {
    document,
    answer: (() => '{}') as (request: Received, response: ServerResponse) => unknown,
    calls: [] as Received[],
  };
  const service = await startService((request, response) => {
    if (request.url === '/v3/api-docs') return api.document;
    api.calls.push(request);
    return api.answer(request, response);
  });
  return Object.assign(api, service, { openapi: `${service.url}/v3/api-docs` });
}

/** A gateway whose model makes the call that the user's message spells out, and then repeats its result. */
export async function startAgent(tools: any, listed: unknown[] = Object.keys(tools), env = {}, sections = {}) {
  const upstream = await startUpstream(({ messages }) => {
    const { role, content } = messages.at(-1);
    if (role === 'tool') return content;
    const [, name, args] = /^call (\S+) (.*)/.exec(content) ?? [];
    return name ? { calls: [{ name, arguments: args }] } : 'Hello.';
  });
  afterTest(upstream.close);
  const models = { main: { base_url: upstream.url, model: 'm' } };
  const gateway = await startGateway({
    config: { models, tools, agents: { main: { instructions: 'Help.', tools: listed } }, ...sections },
    env,
  });
  afterTest(gateway.close);

  async function call(name: string, args: object | string = {}, request: object = {}) {
    const content = `call ${name} ${typeof args === 'string' ? args : JSON.stringify(args)}`;
    const { data, text } = await gateway.query({ content, user_id: '42', ...request });
    if (!data) throw new Error(text);
    return { status: data.pending.length ? 'pending' : data.tool_calls[0]?.status, text: data.content, run: data };
  }

  /** What the model is offered, by name. */
  async function offered(): Promise<Record<string, any>> {
    const content = `hello ${upstream.requests.length}`;
    await gateway.query({ content, user_id: '42' });
    const { tools: specs = [] } = upstream.requests.at(-1);
    return Object.fromEntries(specs.map((spec: any) => [spec.function.name, spec.function]));
  }

  const names = async () => Object.keys(await offered());
  return { gateway, upstream, call, offered, names, log: () => JSON.stringify(gateway.logs) };
}
