import { Delete, Get, HttpCode, Post } from '@nestjs/common';
import { Roles } from '../../api/http/access.guard.js';
import { Exchange, Http } from '../../api/http/exchange.js';
import { UncheckedBody } from '../../api/http/validation.pipe.js';
import { SendsItsOwnReply } from '../../api/routes.js';
import { AgentGateway } from '../../gateway.js';
import { ProtocolController } from '../controller.js';
import type { McpEndpoint } from './endpoint.js';
import { mcpErrorBody } from './errors.js';

/** The Model Context Protocol, with each agent as a tool. Its SDK is loaded at the first request. */
@ProtocolController(mcpErrorBody)
export class McpController {
  private endpoint?: Promise<McpEndpoint>;

  constructor(private readonly gateway: AgentGateway) {}

  @Post('mcp')
  @Roles('invoke')
  @HttpCode(200)
  @SendsItsOwnReply
  async post(@Http() exchange: Exchange, @UncheckedBody() body: unknown): Promise<void> {
    this.endpoint ??= import('./endpoint.js').then(({ McpEndpoint }) => new McpEndpoint(this.gateway));
    await (await this.endpoint).serve(exchange, body);
  }

  // No replica keeps anything of a client, so there is no stream to listen to and no session to end.
  @Get('mcp')
  @Roles('invoke')
  @SendsItsOwnReply
  listen(@Http() { reply }: Exchange): void {
    reply.status(405).header('allow', 'POST').send('');
  }

  @Delete('mcp')
  @Roles('invoke')
  @SendsItsOwnReply
  end(@Http() exchange: Exchange): void {
    this.listen(exchange);
  }
}
