import { Delete, Get, Param } from '@nestjs/common';
import { ApiParam } from '@nestjs/swagger';
import { mayUse } from '../access/principal.js';
import { GatewayError } from '../core/errors.js';
import { AgentGateway } from '../gateway.js';
import type { Page } from '../runs/views/paging.js';
import { idRule } from '../runs/asking/query-rules.js';
import type { ErasureView, MemoryView, UserViewer } from '../runs/user-data.js';
import { userDataEnvelopes as envelopes } from './dto/user-data.js';
import { Roles } from './http/access.guard.js';
import { Exchange, Http } from './http/exchange.js';
import { GuardedController, Replies } from './routes.js';

function viewerFor(exchange: Exchange, userId: string): UserViewer {
  const problem = idRule(userId);
  if (problem) throw new GatewayError('invalid_request', `user_id ${problem}.`);
  return { ...exchange.viewer(userId), userId };
}

@GuardedController('User data')
@ApiParam({ name: 'user_id', type: String, example: 'ann' })
export class UserDataController {
  constructor(private readonly gateway: AgentGateway) {}

  @Get('user-data/:user_id/memories')
  @Roles('invoke', 'admin')
  @Replies('List what agents remember of a user, latest first', envelopes.memories)
  listMemories(@Http() exchange: Exchange, @Param('user_id') userId: string): Promise<Page<MemoryView>> {
    return this.gateway.userData.memories(this.memoryViewer(exchange, userId));
  }

  @Delete('user-data/:user_id/memories/:id')
  @Roles('invoke', 'admin')
  @Replies("Delete one of a user's memories", envelopes.memory)
  deleteMemory(
    @Http() exchange: Exchange,
    @Param('user_id') userId: string,
    @Param('id') id: string,
  ): Promise<MemoryView> {
    return this.gateway.userData.forget(this.memoryViewer(exchange, userId), id);
  }

  @Delete('user-data/:user_id')
  @Roles('invoke', 'admin')
  @Replies("Erase a user's memories and sessions, with their runs, approvals and media", envelopes.erasure)
  eraseUser(@Http() exchange: Exchange, @Param('user_id') userId: string): Promise<ErasureView> {
    const viewer = viewerFor(exchange, userId);
    if (viewer.agents && exchange.principal?.userId === undefined)
      throw new GatewayError('forbidden', 'Erasing reaches the sessions of all agents. Use a key without "agents".');
    return this.gateway.userData.erase({ ...viewer, agents: undefined, noRehearsals: false }, exchange.trace.traceId);
  }

  private memoryViewer(exchange: Exchange, userId: string): UserViewer {
    const viewer = viewerFor(exchange, userId);
    const remembering = this.gateway.agents.list().filter(({ tools }) => tools.some(({ personal }) => personal));
    if (viewer.agents && !remembering.some(({ name }) => mayUse(viewer, name)))
      throw new GatewayError('forbidden', 'These credentials may use no agent that has long-term memory.');
    return viewer;
  }
}
