import { Delete, Get, Param } from '@nestjs/common';
import { ApiParam } from '@nestjs/swagger';
import { AgentGateway } from '../gateway.js';
import type { Page } from '../runs/views/paging.js';
import type { MessageView } from '../runs/views/transcript.js';
import { envelopes } from './dto/envelopes.js';
import type { DeletedSessionDto, SessionStateDto } from './dto/replies.js';
import { MessagesQueryDto, UserQueryDto } from './dto/requests.js';
import { Roles } from './http/access.guard.js';
import { Exchange, Http } from './http/exchange.js';
import { ValidQuery } from './http/validation.pipe.js';
import { GuardedController, Replies } from './routes.js';

@GuardedController('Sessions')
@ApiParam({ name: 'id', type: String, example: 'demo-1' })
export class SessionsController {
  constructor(private readonly gateway: AgentGateway) {}

  @Get('sessions/:id/messages')
  @Roles('invoke', 'admin')
  @Replies("List a session's messages, oldest first", envelopes.messages)
  async listMessages(
    @Http() exchange: Exchange,
    @Param('id') id: string,
    @ValidQuery(MessagesQueryDto) query: MessagesQueryDto,
  ): Promise<Page<MessageView>> {
    const viewer = query.masked ? exchange.operator(query.user_id) : exchange.viewer(query.user_id);
    const page = await this.gateway.reader.messages(viewer, id, query);
    return query.masked ? this.gateway.mask(page) : page;
  }

  @Get('sessions/:id/state')
  @Roles('invoke', 'admin')
  @Replies("Read a session's variables", envelopes.sessionState)
  getState(
    @Http() exchange: Exchange,
    @Param('id') id: string,
    @ValidQuery(UserQueryDto) query: UserQueryDto,
  ): Promise<SessionStateDto> {
    return this.gateway.reader.sessionState(exchange.viewer(query.user_id), id);
  }

  @Delete('sessions/:id')
  @Roles('invoke', 'admin')
  @Replies('Cancel its runs, and remove a session', envelopes.deletedSession)
  async deleteSession(
    @Http() exchange: Exchange,
    @Param('id') id: string,
    @ValidQuery(UserQueryDto) query: UserQueryDto,
  ): Promise<DeletedSessionDto> {
    await this.gateway.runs.deleteSession(exchange.viewer(query.user_id), id, exchange.trace.traceId);
    return { session_id: id, deleted: true };
  }
}
