import { randomUUID } from 'node:crypto';
import { createRequire } from 'node:module';
import {
  type CallToolResult,
  classifyInboundRequest,
  createMcpHandler,
  isJsonContentType,
  isSpecType,
  ProtocolError,
  ProtocolErrorCode,
  Server,
  SERVER_INFO_META_KEY,
  SUPPORTED_PROTOCOL_VERSIONS,
} from '@modelcontextprotocol/server';
import type { Exchange } from '../../api/http/exchange.js';
import type { RunnableAgent } from '../../core/agent.js';
import { isObject, stringifyJson } from '../../core/json.js';
import type { AgentGateway } from '../../gateway.js';
import { askableBy } from '../../runs/asking/query.js';
import { callAgent, callName, type ToolCall } from './call.js';
import { ProgressStream } from './progress.js';
import { toolOf } from './tools.js';

const { name, version } = createRequire(import.meta.url)('../../../package.json') as Record<'name' | 'version', string>;
const serverInfo = { name, version };
const modernVersion = '2026-07-28';
const modernFields = { resultType: 'complete', _meta: { [SERVER_INFO_META_KEY]: serverInfo } };
const protocolHeaders = ['content-type', 'accept', 'mcp-protocol-version', 'mcp-method', 'mcp-name'];

/** A `tools/call` that is beyond doubt by the rules of its protocol version. */
function plainCall(exchange: Exchange, body: unknown): ToolCall | undefined {
  if (!isSpecType.CallToolRequest(body) || !isJsonContentType(exchange.header('content-type'))) return undefined;
  const [protocolVersionHeader, mcpMethodHeader] = [
    exchange.header('mcp-protocol-version'),
    exchange.header('mcp-method'),
  ];
  const route = classifyInboundRequest({ httpMethod: 'POST', protocolVersionHeader, mcpMethodHeader, body });
  const { id } = body as { id?: ToolCall['id'] };
  const { params } = body;
  if (id === undefined || route.kind === 'reject') return undefined;
  const modern = route.kind === 'modern';
  const accept = exchange.header('accept') ?? '';
  const headersFit = modern
    ? protocolVersionHeader === modernVersion && mcpMethodHeader && exchange.header('mcp-name') === params.name
    : (!protocolVersionHeader || SUPPORTED_PROTOCOL_VERSIONS.includes(protocolVersionHeader)) &&
      accept.includes('application/json') &&
      accept.includes('text/event-stream');
  return headersFit ? { id, params, modern } : undefined;
}

/** The SDK writes with `JSON.stringify`, which has no way to put a long integer as a number. */
function withDigitsAsText(result: CallToolResult): CallToolResult {
  const json = JSON.stringify(result, (_key, value: unknown) => (typeof value === 'bigint' ? String(value) : value));
  return JSON.parse(json) as CallToolResult;
}

/**
 * The SDK answers all but the plain call of an agent. It builds a server and web streams for each request, which would
 * cost a good part of a turn, so that one message is only checked by it and answered here.
 */
export class McpEndpoint {
  constructor(private readonly gateway: AgentGateway) {}

  async serve(exchange: Exchange, body: unknown): Promise<void> {
    const call = plainCall(exchange, body);
    if (!call || !this.offers(exchange, call.params.name)) return this.serveBySdk(exchange, body);
    const token = call.params._meta?.progressToken;
    const stream = token === undefined ? undefined : new ProgressStream(exchange, token);
    const result = await callAgent(this.gateway, exchange, stream ? { ...call, listener: stream.listener } : call);
    const response = stringifyJson({
      jsonrpc: '2.0',
      id: call.id,
      result: call.modern ? { ...result, ...modernFields } : result,
    });
    if (stream) stream.end(response);
    else exchange.sendJson(response);
  }

  private agentsFor(exchange: Exchange): RunnableAgent[] {
    return askableBy(exchange.viewer(), this.gateway.agents.list());
  }

  private offers(exchange: Exchange, tool: string): boolean {
    return this.agentsFor(exchange).some((agent) => agent.name === tool);
  }

  private async serveBySdk(exchange: Exchange, body: unknown): Promise<void> {
    const { reply, outgoing, trace } = exchange;
    const tools = this.agentsFor(exchange).map(toolOf);
    if (isSpecType.CancelledNotification(body)) {
      const known = callName(exchange, body.params.requestId);
      if (known) await this.gateway.runs.meetCancellation(known);
    }
    // Each call of a batch watches the connection.
    outgoing.setMaxListeners(0);
    const handler = createMcpHandler(({ era }) => {
      // eslint-disable-next-line @typescript-eslint/no-deprecated -- McpServer would check the arguments a second time.
      const server = new Server(serverInfo, { capabilities: { tools: {} } });
      server.setRequestHandler('tools/list', () => ({ tools }));
      server.setRequestHandler('tools/call', async ({ params }, { mcpReq: { id } }) => {
        if (!this.offers(exchange, params.name)) {
          throw new ProtocolError(ProtocolErrorCode.InvalidParams, 'There is no such tool. tools/list names them.');
        }
        return withDigitsAsText(await callAgent(this.gateway, exchange, { id, params, modern: era === 'modern' }));
      });
      return server;
    });
    const headers = new Headers();
    for (const header of protocolHeaders) {
      const value = exchange.header(header);
      if (value !== undefined) headers.set(header, value);
    }
    // Only the method and the headers are read. With nothing to subscribe to, every response ends by itself.
    const response = await handler.fetch(new Request('http://localhost/mcp', { method: 'POST', headers }), {
      parsedBody: body,
    });
    const text = await response.text();
    response.headers.forEach((value, header) => void reply.header(header, value));
    // It is kept nowhere. It only sets this client's request ids apart, for its cancellations.
    if (response.ok && isObject(body) && body.method === 'initialize') reply.header('mcp-session-id', randomUUID());
    reply.status(response.status).header('x-trace-id', trace.traceId).send(text);
  }
}
