import { Get, Param, Post } from '@nestjs/common';
import { ApiHeader } from '@nestjs/swagger';
import { GatewayError } from '../core/errors.js';
import { AgentGateway } from '../gateway.js';
import { maskedRun } from '../insights/masked.js';
import type { Page } from '../runs/views/paging.js';
import { replyOf } from '../runs/asking/run-error.js';
import { runView, type RunView } from '../runs/views/run.js';
import { envelopes } from './dto/envelopes.js';
import { RunsQueryDto, UserQueryDto } from './dto/requests.js';
import { Roles } from './http/access.guard.js';
import { EventStream } from './http/event-stream.js';
import { Exchange, Http } from './http/exchange.js';
import { ValidQuery } from './http/validation.pipe.js';
import { GuardedController, Replies, Streams } from './routes.js';

function lastEventIdOf(exchange: Exchange): number | undefined {
  const id = exchange.header('last-event-id');
  if (id === undefined) return undefined;
  if (!/^\d{1,9}$/.test(id))
    throw new GatewayError('invalid_request', "Last-Event-ID must be the id of one of this run's events.");
  return Number(id);
}

@GuardedController('Runs')
export class RunsController {
  constructor(private readonly gateway: AgentGateway) {}

  @Get('runs')
  @Roles('invoke', 'admin')
  @Replies('List runs, newest first', envelopes.runs)
  async listRuns(@Http() exchange: Exchange, @ValidQuery(RunsQueryDto) query: RunsQueryDto): Promise<Page<RunView>> {
    const { status, agent, session_id: sessionId, trace_id: traceId } = query;
    const viewer = query.masked ? exchange.operator(query.user_id) : exchange.viewer(query.user_id);
    const page = await this.gateway.reader.runs(viewer, { status, agent, sessionId, traceId }, query);
    return query.masked ? { ...page, items: page.items.map((run) => maskedRun(this.gateway.mask, run)) } : page;
  }

  @Get('runs/:id')
  @Roles('invoke', 'admin')
  @Replies('Read a run, whatever its status', envelopes.run)
  async getRun(
    @Http() exchange: Exchange,
    @Param('id') id: string,
    @ValidQuery(UserQueryDto) query: UserQueryDto,
  ): Promise<RunView> {
    return runView(await this.gateway.reader.run(exchange.viewer(query.user_id), id));
  }

  @Get('runs/:id/events')
  @Roles('invoke', 'admin')
  @ApiHeader({ name: 'Last-Event-ID', required: false, description: 'Continue after this event.' })
  @Streams("Replay a run's steps, and follow it to its end")
  async streamRun(
    @Http() exchange: Exchange,
    @Param('id') id: string,
    @ValidQuery(UserQueryDto) query: UserQueryDto,
  ): Promise<void> {
    const stream = new EventStream(exchange, { lastEventId: lastEventIdOf(exchange) });
    stream.finish(replyOf(await this.gateway.runs.attach(exchange.viewer(query.user_id), id, stream.attendance)));
  }

  @Post('runs/:id/cancel')
  @Roles('invoke', 'admin')
  @Replies('Cancel a run. Waits for a write in flight', envelopes.run)
  async cancelRun(
    @Http() exchange: Exchange,
    @Param('id') id: string,
    @ValidQuery(UserQueryDto) query: UserQueryDto,
  ): Promise<RunView> {
    return runView(await this.gateway.runs.cancel(exchange.viewer(query.user_id), id, exchange.attend()));
  }
}
