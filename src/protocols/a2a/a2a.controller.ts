import { Controller, Get, HttpCode, Param, Post, UseFilters } from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import { Roles } from '../../api/http/access.guard.js';
import { ErrorFilter } from '../../api/http/error.filter.js';
import { Exchange, Http } from '../../api/http/exchange.js';
import { MediaBody } from '../../api/http/media-body.js';
import { SendsItsOwnReply } from '../../api/routes.js';
import { AgentGateway } from '../../gateway.js';
import { ProtocolController } from '../controller.js';
import { a2aErrorBody } from './json-rpc.js';

const load = (): Promise<typeof import('./server.js')> => import('./server.js');
/** The SDK loads with the first request. */
let server: ReturnType<typeof load> | undefined;

@ProtocolController(a2aErrorBody)
export class A2aController {
  constructor(private readonly gateway: AgentGateway) {}

  /** Each method then asks for its own role. */
  @Post(['a2a', 'a2a/:agent'])
  @Roles('invoke', 'approve', 'admin')
  @HttpCode(200)
  @SendsItsOwnReply
  async call(@Http() exchange: Exchange, @MediaBody() body: unknown, @Param('agent') agent?: string): Promise<void> {
    const { serve } = await (server ??= load());
    const json = await serve({ gateway: this.gateway, exchange, agent }, body);
    if (json !== undefined) exchange.sendJson(json);
  }
}

/** Open to all, since a client learns from the card how to authenticate. */
@Controller()
@ApiExcludeController()
@UseFilters(ErrorFilter)
export class AgentCardController {
  constructor(private readonly gateway: AgentGateway) {}

  @Get(['.well-known/agent-card.json', 'a2a/:agent/.well-known/agent-card.json'])
  @SendsItsOwnReply
  async card(@Http() exchange: Exchange, @Param('agent') agent: string | undefined): Promise<void> {
    const { discover } = await (server ??= load());
    const card = await discover({ gateway: this.gateway, exchange, agent });
    exchange.reply.header('cache-control', 'private, max-age=60').header('vary', 'Authorization');
    exchange.sendJson(JSON.stringify(card));
  }
}
