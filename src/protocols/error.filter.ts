import { Catch } from '@nestjs/common';
import { ErrorFilter } from '../api/http/error.filter.js';
import type { Exchange } from '../api/http/exchange.js';
import type { GatewayError } from '../core/errors.js';
import { a2aErrorBody } from './a2a/json-rpc.js';
import { mcpErrorBody } from './mcp/errors.js';
import { openAiErrorBody } from './openai/errors.js';

const shapes: [path: RegExp, bodyOf: (error: GatewayError, exchange: Exchange) => string][] = [
  [/^\/v1\//, openAiErrorBody],
  [/^\/mcp(\?|$)/, mcpErrorBody],
  [/^\/a2a([/?]|$)/, a2aErrorBody],
];

/** For what is refused before a controller is reached, such as a malformed body. The path tells the protocol. */
@Catch()
export class ServerErrorFilter extends ErrorFilter {
  protected override bodyOf(error: GatewayError, exchange: Exchange): string {
    const [, bodyOf] = shapes.find(([path]) => path.test(exchange.incoming.url ?? '')) ?? [];
    return bodyOf ? bodyOf(error, exchange) : super.bodyOf(error, exchange);
  }
}
