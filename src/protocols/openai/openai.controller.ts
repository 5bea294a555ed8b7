import { Get, HttpCode, Param, Post } from '@nestjs/common';
import { Roles } from '../../api/http/access.guard.js';
import { Exchange, Http } from '../../api/http/exchange.js';
import { MediaBody } from '../../api/http/media-body.js';
import { SendsItsOwnReply } from '../../api/routes.js';
import type { RunnableAgent } from '../../core/agent.js';
import { AgentGateway } from '../../gateway.js';
import { askableBy, type Query } from '../../runs/asking/query.js';
import { ProtocolController } from '../controller.js';
import { ChunkStream } from './chunk-stream.js';
import { answerOf, completionOf } from './completion.js';
import { openAiErrorBody, ParameterError } from './errors.js';
import { type ChatRequest, readRequest } from './request.js';

function queryOf(exchange: Exchange, request: ChatRequest): Query {
  const { tenant, userId, agents } = exchange.viewer(request.user);
  const { model: agent, content, metadata, outputSchema, guidance } = request;
  const sessionId = exchange.idHeader('X-Session-Id');
  const history = sessionId === undefined ? request.history : undefined;
  const attachments = request.attachments.filter(({ earlier }) => history ?? earlier === undefined);
  const { idempotencyKey } = exchange;
  const repeated = Number(exchange.header('x-stainless-retry-count')) > 0;
  return {
    tenant,
    userId,
    agents,
    sessionId,
    agent,
    content,
    attachments,
    metadata,
    outputSchema,
    guidance,
    history,
    idempotencyKey,
    repeated,
  };
}

/** Whether an agent's own replies stand once they are given. A draft or a workflow's stage is not the answer. */
function speaksOnce({ custom, tiers, outputSchema }: RunnableAgent): boolean {
  return !custom && tiers.length === 0 && !outputSchema;
}

function modelOf({ name, description }: RunnableAgent): object {
  return { id: name, object: 'model', created: 0, owned_by: 'agent-gateway', description };
}

/** OpenAI's chat completions, with each agent as a model. */
@ProtocolController(openAiErrorBody)
export class OpenAiController {
  constructor(private readonly gateway: AgentGateway) {}

  @Post('v1/chat/completions')
  @Roles('invoke')
  @HttpCode(200)
  @SendsItsOwnReply
  async complete(@Http() exchange: Exchange, @MediaBody() body: unknown): Promise<void> {
    const request = readRequest(body, this.gateway.media.settings.max_count);
    const query = queryOf(exchange, request);
    const agent = this.agentNamed(request.model, query);
    const asJson = request.outputSchema !== undefined;
    exchange.reply.header('x-request-id', exchange.trace.traceId);
    const stream = request.stream ? new ChunkStream(exchange, request, !asJson && speaksOnce(agent)) : undefined;
    const state = await this.gateway.runs.ask(query, stream?.attendance ?? exchange.attend());
    if (exchange.outgoing.destroyed) return;
    const answer = answerOf(state, asJson);
    if (stream) stream.end(answer);
    else exchange.sendJson(JSON.stringify(completionOf(answer, state)));
  }

  @Get('v1/models')
  @Roles('invoke', 'approve', 'admin')
  @SendsItsOwnReply
  listModels(@Http() exchange: Exchange): void {
    const data = askableBy(exchange.viewer(), this.gateway.agents.list()).map(modelOf);
    exchange.sendJson(JSON.stringify({ object: 'list', data }));
  }

  @Get('v1/models/:id')
  @Roles('invoke', 'approve', 'admin')
  @SendsItsOwnReply
  readModel(@Http() exchange: Exchange, @Param('id') id: string): void {
    exchange.sendJson(JSON.stringify(modelOf(this.agentNamed(id, exchange.viewer()))));
  }

  /** As at OpenAI, one that the credentials may not use is one that does not exist. */
  private agentNamed(name: string, viewer: Pick<Query, 'agents'>): RunnableAgent {
    const agent = askableBy(viewer, this.gateway.agents.list()).find((one) => one.name === name);
    if (agent) return agent;
    const problem = 'names no agent that these credentials may ask. GET /v1/models lists them';
    throw new ParameterError('model', problem, 'agent_not_found');
  }
}
