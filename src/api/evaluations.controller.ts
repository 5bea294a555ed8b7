import { Delete, Get, Param, Post } from '@nestjs/common';
import { ApiHeader, ApiResponse } from '@nestjs/swagger';
import { requireRole } from '../access/principal.js';
import { GatewayError } from '../core/errors.js';
import type { EvaluationRequest } from '../evaluation/plan.js';
import type { CaseView, ComparisonView, EvaluationView, RerunView } from '../evaluation/views.js';
import { AgentGateway } from '../gateway.js';
import type { Page } from '../runs/views/paging.js';
import { envelopeOf, pageOf } from './dto/envelopes.js';
import { CasesQueryDto, EvaluationRequestDto, RerunQueryDto } from './dto/evaluation-requests.js';
import { CaseDto, ComparisonDto, DeletedEvaluationDto, EvaluationDto, RerunDto } from './dto/evaluations.js';
import { PageQueryDto } from './dto/requests.js';
import { Roles } from './http/access.guard.js';
import { Exchange, Http } from './http/exchange.js';
import { MediaBody } from './http/media-body.js';
import { ValidQuery } from './http/validation.pipe.js';
import { GuardedController, Replies, Takes } from './routes.js';

const evaluation = envelopeOf('EvaluationEnvelope', EvaluationDto);

function requestOf({ attachments = [], cases, text, ...body }: EvaluationRequestDto): EvaluationRequest {
  const [source, another] = [cases, text, ...attachments.map(({ data }) => data)].filter((one) => one !== undefined);
  if (source === undefined || another !== undefined)
    throw new GatewayError('invalid_request', 'Give exactly one of these: cases, text, or an uploaded file.');
  const { agent, name = attachments[0]?.name, match, judge, run_writes: runWrites, concurrency } = body;
  return { source, agent, name, match, judge, runWrites, concurrency };
}

@GuardedController('Evaluations')
export class EvaluationsController {
  constructor(private readonly gateway: AgentGateway) {}

  @Post('evaluations')
  @Roles('admin')
  @Takes(EvaluationRequestDto, { cases: [{ input: 'Where is order 12345?', expected_output: 'shipped' }] })
  @ApiHeader({ name: 'Idempotency-Key', required: false, description: 'The same for a request and all its retries.' })
  @ApiResponse({ status: 202, type: evaluation, description: 'It runs in the background.' })
  @Replies('Start an evaluation', evaluation)
  async createEvaluation(
    @Http() exchange: Exchange,
    @MediaBody(EvaluationRequestDto) body: EvaluationRequestDto,
  ): Promise<EvaluationView> {
    const { principal, idempotencyKey } = exchange;
    if (body.run_writes && principal) requireRole(principal, ['invoke']);
    const request = { ...requestOf(body), idempotencyKey, onlyOwnUser: principal?.userId !== undefined };
    const view = await this.gateway.evaluations.create(exchange.viewer(body.user_id), request);
    exchange.reply.status(202);
    return view;
  }

  @Get('evaluations')
  @Roles('admin')
  @Replies('List evaluations, newest first', pageOf('Evaluation', EvaluationDto))
  listEvaluations(
    @Http() exchange: Exchange,
    @ValidQuery(PageQueryDto) query: PageQueryDto,
  ): Promise<Page<EvaluationView>> {
    return this.gateway.evaluations.list(exchange.overseer(), query);
  }

  @Get('evaluations/:id')
  @Roles('admin')
  @Replies("Read an evaluation's progress and report", evaluation)
  getEvaluation(@Http() exchange: Exchange, @Param('id') id: string): Promise<EvaluationView> {
    return this.gateway.evaluations.read(exchange.overseer(), id);
  }

  @Get('evaluations/:id/cases')
  @Roles('admin')
  @Replies('List the results of its cases', pageOf('EvaluationCase', CaseDto))
  listEvaluationCases(
    @Http() exchange: Exchange,
    @Param('id') id: string,
    @ValidQuery(CasesQueryDto) query: CasesQueryDto,
  ): Promise<Page<CaseView>> {
    return this.gateway.evaluations.cases(exchange.overseer(), id, query);
  }

  @Get('evaluations/:id/compare/:baseline_id')
  @Roles('admin')
  @Replies('Compare an evaluation with an earlier one', envelopeOf('EvaluationComparisonEnvelope', ComparisonDto))
  compareEvaluations(
    @Http() exchange: Exchange,
    @Param('id') id: string,
    @Param('baseline_id') baselineId: string,
  ): Promise<ComparisonView> {
    return this.gateway.evaluations.compare(exchange.overseer(), id, baselineId);
  }

  @Post('evaluations/:id/cancel')
  @Roles('admin')
  @Replies('Stop an evaluation, and keep its results so far', evaluation)
  cancelEvaluation(@Http() exchange: Exchange, @Param('id') id: string): Promise<EvaluationView> {
    return this.gateway.evaluations.cancel(exchange.overseer(), id);
  }

  @Delete('evaluations/:id')
  @Roles('admin')
  @Replies('Stop an evaluation and remove it', envelopeOf('DeletedEvaluationEnvelope', DeletedEvaluationDto))
  async deleteEvaluation(@Http() exchange: Exchange, @Param('id') id: string): Promise<DeletedEvaluationDto> {
    await this.gateway.evaluations.remove(exchange.overseer(), id);
    return { id, deleted: true };
  }

  @Post('runs/:id/rerun')
  @Roles('admin')
  @Replies("Ask today's agent again, with the run's recorded tool results", envelopeOf('RerunEnvelope', RerunDto))
  rerun(
    @Http() exchange: Exchange,
    @Param('id') runId: string,
    @ValidQuery(RerunQueryDto) query: RerunQueryDto,
  ): Promise<RerunView> {
    const { live_reads: liveReads, user_id: user } = query;
    // Live reads reach backends in the name of the run's user, which credentials that fix a user cannot take.
    const viewer = liveReads ? exchange.viewer(user) : exchange.operator(user);
    return this.gateway.evaluations.rerun(viewer, { runId, liveReads }, exchange.attend());
  }
}
