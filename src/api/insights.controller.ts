import { Get, Param } from '@nestjs/common';
import { AgentGateway } from '../gateway.js';
import { contextOf, listSessions } from '../insights/sessions.js';
import { timelineOf, type TimelineView } from '../insights/timeline.js';
import type { Page } from '../runs/views/paging.js';
import { envelopes } from './dto/envelopes.js';
import { type LogLineDto, LogsQueryDto } from './dto/logs.js';
import { type MeDto, type OverviewDto, OverviewQueryDto } from './dto/overview.js';
import { ApprovalsQueryDto, UserQueryDto } from './dto/requests.js';
import type { SessionContextDto, SessionDto } from './dto/timeline.js';
import { Roles } from './http/access.guard.js';
import { Exchange, Http } from './http/exchange.js';
import { ValidQuery } from './http/validation.pipe.js';
import { GuardedController, Replies } from './routes.js';

@GuardedController('Insights')
export class InsightsController {
  constructor(private readonly gateway: AgentGateway) {}

  @Get('insights/me')
  @Roles('invoke', 'approve', 'admin')
  @Replies('Read whom the credentials stand for', envelopes.me)
  getMe(@Http() exchange: Exchange): MeDto {
    const { tenant, userId, agents } = exchange.viewer();
    return { tenant, user_id: userId ?? null, roles: exchange.principal?.roles ?? [], agents: agents ?? null };
  }

  @Get('insights/overview')
  @Roles('admin')
  @Replies("Read the tenant's totals over time, and the state of every replica", envelopes.overview)
  getOverview(@Http() exchange: Exchange, @ValidQuery(OverviewQueryDto) query: OverviewQueryDto): Promise<OverviewDto> {
    return this.gateway.insights.overview(exchange.overseer(), query.window, query.agent);
  }

  @Get('runs/:id/timeline')
  @Roles('admin')
  @Replies("Read a run's steps with their times", envelopes.timeline)
  async getTimeline(
    @Http() exchange: Exchange,
    @Param('id') id: string,
    @ValidQuery(UserQueryDto) query: UserQueryDto,
  ): Promise<TimelineView> {
    const { insights, reader } = this.gateway;
    return timelineOf(insights.sources, await reader.run(exchange.operator(query.user_id), id));
  }

  @Get('sessions')
  @Roles('admin')
  @Replies('List sessions, the latest to be used first', envelopes.sessions)
  listSessions(
    @Http() exchange: Exchange,
    @ValidQuery(ApprovalsQueryDto) query: ApprovalsQueryDto,
  ): Promise<Page<SessionDto>> {
    const filter = { agent: query.agent, sessionId: query.session_id };
    return listSessions(this.gateway.insights.sources, exchange.operator(query.user_id), filter, query);
  }

  @Get('sessions/:id/context')
  @Roles('admin')
  @Replies('Read what the model would be sent on the next turn', envelopes.sessionContext)
  getContext(
    @Http() exchange: Exchange,
    @Param('id') id: string,
    @ValidQuery(UserQueryDto) query: UserQueryDto,
  ): Promise<SessionContextDto> {
    return contextOf(this.gateway.insights.sources, exchange.operator(query.user_id), id);
  }

  @Get('insights/logs')
  @Roles('admin')
  @Replies("List all replicas' recent log lines, newest first", envelopes.logs)
  listLogs(@Http() exchange: Exchange, @ValidQuery(LogsQueryDto) query: LogsQueryDto): Promise<Page<LogLineDto>> {
    const { level, agent, text, trace_id: traceId, run_id: runId, session_id: sessionId } = query;
    return this.gateway.insights.logs(exchange.overseer(), { level, agent, text, traceId, runId, sessionId }, query);
  }
}
