import { applyDecorators, Get, Post } from '@nestjs/common';
import { ApiBody, ApiHeader } from '@nestjs/swagger';
import { AgentGateway } from '../gateway.js';
import type { Page } from '../runs/views/paging.js';
import { askableBy, type Query } from '../runs/asking/query.js';
import { replyOf } from '../runs/asking/run-error.js';
import type { RunView } from '../runs/views/run.js';
import { envelopes } from './dto/envelopes.js';
import { queryOf } from './dto/query.js';
import type { AgentDto } from './dto/replies.js';
import { QueryDto } from './dto/requests.js';
import { Roles } from './http/access.guard.js';
import { EventStream } from './http/event-stream.js';
import { Exchange, Http } from './http/exchange.js';
import { MediaBody } from './http/media-body.js';
import { GuardedController, Replies, RepliesWithRun, runReply, Streams, waitOf } from './routes.js';

const TakesQuery = (): MethodDecorator =>
  applyDecorators(
    ApiBody({
      type: QueryDto,
      examples: { question: { value: { session_id: 'demo-1', content: 'Where is order 12345?' } } },
    }),
    ApiHeader({ name: 'Idempotency-Key', required: false, description: 'The same for a request and all its retries.' }),
  );

function asked(exchange: Exchange, body: QueryDto, background?: boolean): Query {
  return queryOf(exchange.viewer(body.user_id), body, { idempotencyKey: exchange.idempotencyKey, background });
}

@GuardedController('Agents')
export class AgentController {
  constructor(private readonly gateway: AgentGateway) {}

  @Post('agent/query')
  @Roles('invoke')
  @TakesQuery()
  @RepliesWithRun('Ask an agent, and wait for its answer')
  async query(@Http() exchange: Exchange, @MediaBody(QueryDto) body: QueryDto): Promise<RunView> {
    const attendance = exchange.attend(waitOf(body.wait_seconds));
    return runReply(exchange, await this.gateway.runs.ask(asked(exchange, body), attendance));
  }

  @Post('agent/stream')
  @Roles('invoke')
  @TakesQuery()
  @Streams('Ask an agent, and get its answer as it comes')
  async stream(@Http() exchange: Exchange, @MediaBody(QueryDto) body: QueryDto): Promise<void> {
    const stream = new EventStream(exchange, waitOf(body.wait_seconds));
    stream.finish(replyOf(await this.gateway.runs.ask(asked(exchange, body), stream.attendance)));
  }

  @Post('agent/runs')
  @Roles('invoke')
  @TakesQuery()
  @RepliesWithRun('Ask an agent in the background')
  async submit(@Http() exchange: Exchange, @MediaBody(QueryDto) body: QueryDto): Promise<RunView> {
    const attendance = exchange.attend(waitOf(body.wait_seconds ?? 0));
    return runReply(exchange, await this.gateway.runs.ask(asked(exchange, body, true), attendance));
  }

  @Get('agents')
  @Roles('invoke', 'approve', 'admin')
  @Replies('List the agents', envelopes.agents)
  listAgents(@Http() exchange: Exchange): Page<AgentDto> {
    const agents = askableBy(exchange.viewer(), this.gateway.agents.list());
    const items = agents.map(({ name, description, tools, delegates }, index) => ({
      name,
      description,
      tools: [...tools.map((tool) => tool.name), ...delegates],
      default: index === 0,
    }));
    return { items, next_cursor: null };
  }
}
