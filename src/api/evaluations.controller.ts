import { Delete, Get, Param, Post } from '@nestjs/common';
import { ApiBody, ApiResponse } from '@nestjs/swagger';
import { GatewayError } from '../core/errors.js';
import { CasesQueryDto, EvaluationRequestDto } from './dto/evaluation-requests.js';
import { CaseDto, ComparisonDto, DeletedEvaluationDto, EvaluationDto, RerunDto } from './dto/evaluations.js';
import { envelopeOf, pageOf } from './dto/envelopes.js';
import { PageQueryDto } from './dto/requests.js';
import { Roles } from './http/access.guard.js';
import { ValidQuery } from './http/validation.pipe.js';
import { GuardedController, Replies } from './routes.js';

const evaluation = envelopeOf('EvaluationEnvelope', EvaluationDto);

function notYet(..._: unknown[]): never {
  throw new GatewayError('not_found', 'Evaluations are not available yet.');
}

@GuardedController('Evaluations')
export class EvaluationsController {
  @Post('evaluations')
  @Roles('admin')
  @ApiBody({ type: EvaluationRequestDto })
  @ApiResponse({ status: 202, type: evaluation, description: 'It runs in the background.' })
  @Replies('Start an evaluation', evaluation)
  createEvaluation(): never {
    notYet();
  }

  @Get('evaluations')
  @Roles('admin')
  @Replies('List evaluations, newest first', pageOf('Evaluation', EvaluationDto))
  listEvaluations(@ValidQuery(PageQueryDto) query: PageQueryDto): never {
    notYet(query);
  }

  @Get('evaluations/:id')
  @Roles('admin')
  @Replies("Read an evaluation's progress and report", evaluation)
  getEvaluation(@Param('id') id: string): never {
    notYet(id);
  }

  @Get('evaluations/:id/cases')
  @Roles('admin')
  @Replies('List the results of its cases', pageOf('EvaluationCase', CaseDto))
  listEvaluationCases(@Param('id') id: string, @ValidQuery(CasesQueryDto) query: CasesQueryDto): never {
    notYet(id, query);
  }

  @Get('evaluations/:id/compare/:baseline_id')
  @Roles('admin')
  @Replies('Compare an evaluation with an earlier one', envelopeOf('EvaluationComparisonEnvelope', ComparisonDto))
  compareEvaluations(@Param('id') id: string, @Param('baseline_id') baselineId: string): never {
    notYet(id, baselineId);
  }

  @Post('evaluations/:id/cancel')
  @Roles('admin')
  @Replies('Stop an evaluation, and keep its results so far', evaluation)
  cancelEvaluation(@Param('id') id: string): never {
    notYet(id);
  }

  @Delete('evaluations/:id')
  @Roles('admin')
  @Replies('Stop an evaluation and remove it', envelopeOf('DeletedEvaluationEnvelope', DeletedEvaluationDto))
  deleteEvaluation(@Param('id') id: string): never {
    notYet(id);
  }

  @Post('runs/:id/rerun')
  @Roles('admin')
  @Replies("Ask today's agent again, with the run's recorded tool results", envelopeOf('RerunEnvelope', RerunDto))
  rerun(@Param('id') id: string): never {
    notYet(id);
  }
}
