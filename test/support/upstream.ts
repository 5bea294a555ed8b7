import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

export interface Answer {
  text?: string;
  reasoning?: string;
  /** `arguments` as text is sent as it is, valid or not. */
  calls?: { name: string; arguments?: object | string; id?: string }[];
  finish?: string;
  /** As on the wire (`prompt_tokens`, `completion_tokens`); `null` leaves it out. The default is 10 in, 5 out. */
  usage?: object | null;
}

export interface Refusal {
  status: number;
  body?: unknown;
  headers?: Record<string, string>;
}

export type Outcome = string | Answer | Refusal | undefined | void;

/** Returning nothing leaves the response to the handler, which may also leave it hanging. */
export type Handler = (body: any, request: IncomingMessage, response: ServerResponse) => Outcome | Promise<Outcome>;

export interface Upstream {
  /** The value for `base_url`. */
  url: string;
  /** The parsed body of every request, including those refused as invalid. */
  requests: any[];
  /** Why each invalid request was refused. */
  violations: string[];
  handler: Handler;
  /** Answers `/embeddings`, which is a 404 without it. */
  embeddings?: (body: any) => Refusal | Promise<Refusal>;
  close(): Promise<void>;
}

function isJsonObject(text: string) {
  try {
    return JSON.parse(text).constructor === Object;
  } catch {
    return false;
  }
}

/** What strict upstreams answer with a 400. */
export function findViolation({ messages, tools, tool_choice }: any): string | undefined {
  if (tools?.length === 0) return 'tools is empty';
  if (tool_choice && !tools) return 'tool_choice without tools';
  const ids = new Set<string>();
  const open = new Set<string>();
  for (const [position, { role, content, tool_calls: calls, tool_call_id: answered }] of messages.entries()) {
    if (typeof content === 'string' && !content.isWellFormed()) return 'content is not valid Unicode';
    if (role === 'system' && position > 0) return 'a system message is not first';
    if (role === 'tool' && !open.delete(answered)) return 'a tool message answers no call';
    if (role !== 'tool' && open.size > 0) return 'a tool call has no result';
    if (role === 'assistant' && !content && !calls) return 'an assistant message is empty';
    if (calls?.length === 0) return 'tool_calls is empty';
    for (const call of calls ?? []) {
      if (!call.id || ids.has(call.id)) return 'a tool call id is empty or repeated';
      if (!/^[\w-]{1,64}$/.test(call.function.name)) return 'a tool name is invalid';
      if (!isJsonObject(call.function.arguments)) return 'arguments are not a JSON object';
      ids.add(call.id);
      open.add(call.id);
    }
  }
  if (open.size > 0) return 'a tool call has no result';
  if (!messages.some(({ role }: any) => role === 'user')) return 'there is no user message';
}

/** One server-sent event. */
export const event = (data: unknown) => `data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`;

/** One streamed chunk with a delta, a finish reason, or both. */
export const chunk = (delta: object, finish: string | null = null) =>
  event({ choices: [{ index: 0, delta, finish_reason: finish }] });

/** Opens an event stream and writes these events. The caller ends it, or does not. */
export function openStream(response: ServerResponse, ...events: string[]) {
  response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
  for (const text of events) response.write(text);
  return response;
}

let serial = 0;

function sendAnswer(response: ServerResponse, body: any, answer: Answer) {
  const { text, reasoning, usage = { prompt_tokens: 10, completion_tokens: 5 } } = answer;
  const calls = answer.calls?.map(({ id = `call_${++serial}`, name, arguments: given = {} }) => ({
    id,
    type: 'function',
    function: { name, arguments: typeof given === 'string' ? given : JSON.stringify(given) },
  }));
  const finish = answer.finish ?? (calls?.length ? 'tool_calls' : 'stop');
  if (!body.stream) {
    const message = { role: 'assistant', content: text ?? null, reasoning_content: reasoning, tool_calls: calls };
    const choices = [{ index: 0, message, finish_reason: finish }];
    return sendJson(response, { status: 200, body: { model: body.model, choices, usage } });
  }
  const words = (whole = '') => whole.match(/\S+\s*|\s+/g) ?? [];
  openStream(response, chunk({ role: 'assistant', content: '' }));
  for (const word of words(reasoning)) response.write(chunk({ reasoning_content: word }));
  for (const word of words(text)) response.write(chunk({ content: word }));
  for (const [index, call] of (calls ?? []).entries()) {
    const { name, arguments: whole } = call.function;
    const half = whole.length >> 1;
    response.write(chunk({ tool_calls: [{ index, ...call, function: { name, arguments: whole.slice(0, half) } }] }));
    response.write(chunk({ tool_calls: [{ index, function: { arguments: whole.slice(half) } }] }));
  }
  response.write(chunk({}, finish));
  if (body.stream_options?.include_usage) response.write(event({ model: body.model, choices: [], usage }));
  response.end(event('[DONE]'));
}

function sendJson(response: ServerResponse, { status, headers, body = { error: { message: 'Refused.' } } }: Refusal) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(typeof body === 'string' ? body : JSON.stringify(body));
}

/** An OpenAI-compatible server on loopback, as strict about its requests as the real ones. */
export async function startUpstream(handler: Handler = () => 'Hello.'): Promise<Upstream> {
  async function serve(request: IncomingMessage, response: ServerResponse) {
    if (request.url === '/v1/embeddings' && upstream.embeddings)
      return sendJson(response, await upstream.embeddings(await json(request)));
    if (!/^\/v1\/chat\/completions(\?|$)/.test(request.url!)) return sendJson(response, { status: 404 });
    const body = await json(request);
    upstream.requests.push(body);
    const violation = findViolation(body);
    if (violation) {
      upstream.violations.push(violation);
      return sendJson(response, { status: 400, body: { error: { message: violation, code: 'invalid_history' } } });
    }
    const outcome = await upstream.handler(body, request, response);
    if (outcome === undefined || response.headersSent || response.destroyed) return;
    if (typeof outcome === 'string') sendAnswer(response, body, { text: outcome });
    else if ('status' in outcome) sendJson(response, outcome);
    else sendAnswer(response, body, outcome);
  }

  const server = createServer((request, response) => {
    serve(request, response).catch((error) => {
      if (response.headersSent) response.destroy();
      else sendJson(response, { status: 500, body: { error: { message: String(error), code: 'handler_threw' } } });
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const upstream: Upstream = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests: [],
    violations: [],
    handler,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
  return upstream;
}
