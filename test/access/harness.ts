import { createHmac } from 'node:crypto';
import { stringifyJson } from '../../src/core/json.js';
import { resultOf, textOf } from '../../src/core/messages.js';
import type { Model, ModelRequest } from '../../src/core/model.js';
import { ScriptedModel } from '../../src/testing/index.js';
import type { Client } from '../support/client.js';
import { type Gateway, startGateway } from '../support/gateway.js';
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';

const opened: { close(): unknown }[] = [];

export async function closeAll() {
  for (const resource of opened.splice(0).reverse()) await resource.close();
}

export function closedLater<T extends { close(): unknown }>(resource: T) {
  opened.push(resource);
  return resource;
}

export async function serve(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return closedLater({ url, close: () => server.close().closeAllConnections() });
}

/** Calls a tool when told `<tool> <JSON arguments>`, and then repeats its result. Each call uses 100 tokens. */
export function obedientModel(before?: (request: ModelRequest) => unknown): Model & { calls: number } {
  return {
    name: 'main',
    contextWindow: 128_000,
    calls: 0,
    async generate(request) {
      this.calls++;
      await before?.(request);
      const last = request.messages.at(-1)!;
      const [, name, args] = /^(\w+) (\{.*)$/s.exec(textOf(last)) ?? [];
      const answer = name ? { toolCalls: [{ name, arguments: args }] } : { text: resultOf(last)?.text ?? 'Hello.' };
      return new ScriptedModel('main', [{ ...answer, usage: { inputTokens: 60, outputTokens: 40 } }]).generate(request);
    },
  };
}

/** Two agents on one backend, which echoes what it is sent. A refund above 500 needs an approval. */
export async function startShop({ config, env, model = obedientModel(), backend, ...options }: any = {}) {
  const received: string[] = [];
  const { url } = await serve(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    received.push(body);
    if (backend) return backend(response);
    response.setHeader('content-type', 'application/json').end(body);
  });
  const tool = { description: 'A tool.', parameters: { type: 'object', additionalProperties: true } };
  const http = { method: 'POST', url };
  const tools = {
    refund: { ...tool, http, approval: 'args.amount > 500' },
    lookup: { ...tool, http, effect: 'read' },
  };
  const agent = { instructions: 'Help.', tools: ['refund', 'lookup'] };
  const agents = { orders: agent, payroll: agent, hidden: { ...agent, internal: true } };
  const gateway: Gateway = await startGateway({
    config: { tools, agents, ...config },
    env,
    models: [model],
    ...options,
  });
  return Object.assign(closedLater(gateway), { model, received });
}

export function as(gateway: Client, token: string, user?: string) {
  return gateway.with({ authorization: `Bearer ${token}`, ...(user && { 'x-user-id': user }) });
}

export const everyRole = ['invoke', 'approve', 'admin'];
export const bigRefund = 'refund {"amount":900}';
export const smallRefund = 'refund {"amount":5}';

export const jwt = { secret: 's'.repeat(32), issuer: 'https://id.example', audience: 'gateway' };

/** Made without the library that verifies it. */
export function token(claims: object = {}, header: object = { alg: 'HS256' }, sign = hmac(jwt.secret)) {
  const usual = { iss: jwt.issuer, aud: jwt.audience, exp: Math.floor(Date.now() / 1000) + 600 };
  const payload = { ...usual, sub: 'alice', tenant: 'acme', roles: ['invoke'], ...claims };
  const body = [header, payload].map((part) => Buffer.from(stringifyJson(part)).toString('base64url')).join('.');
  return `${body}.${sign(body).toString('base64url')}`;
}

export function hmac(secret: string) {
  return (body: string): Buffer => createHmac('sha256', secret).update(body).digest();
}
