import { ApiProperty, ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import type * as views from '../../evaluation/views.js';
import { Count, Flag, OptionalText, Text } from './fields.js';
import { RunDto, UsageDto } from './replies.js';

const Figure = (description?: string): PropertyDecorator => ApiPropertyOptional({ type: Number, description });

@ApiSchema({ name: 'RehearsedCall' })
class CallDto implements views.CallView {
  @Text() name!: string;
  @ApiProperty({ type: 'object', additionalProperties: true }) arguments!: object;
  @Text('`ok`, `error`, `denied`, `not_run` or `unknown`.') status!: views.CallView['status'];
  @Text('What the model was told.') result!: string;
  @OptionalText(
    '`live`: the tool ran. `recorded`, `canned`: a stored result. `simulated`: a write that was not made. ' +
      '`missing`: a re-run has no recording of this call. Absent when the call never reached its tool.',
  )
  source?: views.CallView['source'];
}

@ApiSchema({ name: 'Rerun', description: "A run beside its rehearsal by today's agent." })
export class RerunDto implements views.RerunView {
  @ApiProperty({ type: RunDto }) original!: RunDto;
  @ApiProperty({ type: [CallDto] }) original_calls!: CallDto[];
  @ApiProperty({ type: RunDto }) rerun!: RunDto;
  @ApiProperty({ type: [CallDto] }) rerun_calls!: CallDto[];
  @Flag() same_answer!: boolean;
  @Flag('The same tools with the same arguments, in the same order.') same_calls!: boolean;
}

@ApiSchema({ name: 'Hallucination', description: 'Claims that the observations and sources do not support.' })
class HallucinationDto implements views.HallucinationView {
  @Text('Always `model-judged`.') method!: 'model-judged';
  @Text('The model that judged.') judge!: string;
  @Figure('unsupported_claims / claims.') rate?: number;
  @Count() claims!: number;
  @Count() unsupported_claims!: number;
  @Count() judged_cases!: number;
  @Count('With an answer that the judge could not judge. They are not in the rate.') unjudged_cases!: number;
}

@ApiSchema({ name: 'EvaluationReport', description: 'Of the cases done. A figure with nothing behind it is left out.' })
class ReportDto implements views.ReportView {
  @Count() passed!: number;
  @Count() failed!: number;
  @Figure('From 0 to 1.') accuracy?: number;
  @Figure() mean_latency_ms?: number;
  @Figure() p95_latency_ms?: number;
  @Count() tool_calls!: number;
  @Figure('From 0 to 1.') tool_success_rate?: number;
  @ApiProperty({ type: 'integer', format: 'int64' }) input_tokens!: number;
  @ApiProperty({ type: 'integer', format: 'int64' }) output_tokens!: number;
  @Figure("The agent's, without the judge's.") cost?: number;
  @ApiPropertyOptional({ type: HallucinationDto }) hallucination?: HallucinationDto;
  @ApiPropertyOptional({ type: UsageDto }) judge_usage?: UsageDto;
}

@ApiSchema({ name: 'Evaluation' })
export class EvaluationDto implements views.EvaluationView {
  @Text() id!: string;
  @OptionalText() name?: string;
  @Text() agent!: string;
  @Text('`running`, `completed`, `cancelled` or `interrupted`.') status!: views.EvaluationView['status'];
  @OptionalText('Why it was interrupted.') reason?: string;
  @Text('`auto`, `exact`, `contains` or `judge`.') match!: views.Matcher;
  @OptionalText() judge?: string;
  @Flag() run_writes!: boolean;
  @Count('Cases in all.') total!: number;
  @Count('Cases with a result.') done!: number;
  @ApiProperty({ type: String, format: 'date-time' }) created_at!: string;
  @ApiPropertyOptional({ type: String, format: 'date-time' }) finished_at?: string;
  @ApiProperty({ type: ReportDto }) report!: ReportDto;
}

@ApiSchema({ name: 'EvaluationCase', description: 'Its texts are masked, and long ones are cut.' })
export class CaseDto implements views.CaseView {
  @Text() id!: string;
  @Count('Among the cases, from 1.') position!: number;
  @Text('`passed` or `failed`.') status!: views.CaseView['status'];
  @OptionalText('Why it failed.') reason?: string;
  @Text('Of the last turn that was asked, as are the output and the run.') input!: string;
  @OptionalText() expected_output?: string;
  @OptionalText() output?: string;
  @OptionalText('The run expires with its session, before the evaluation does.') run_id?: string;
  @OptionalText() session_id?: string;
  @Figure('Of all its turns.') latency_ms?: number;
  @ApiProperty({ type: [CallDto] }) tool_calls!: CallDto[];
  @ApiProperty({ type: UsageDto }) usage!: UsageDto;
  @ApiPropertyOptional({ type: 'integer', description: 'Model-judged.' }) claims?: number;
  @ApiPropertyOptional({ type: [String], description: 'Model-judged.' }) unsupported_claims?: string[];
  @OptionalText('Why the judge could not judge it.') judge_error?: string;
}

@ApiSchema({ name: 'EvaluationDifference' })
class DifferenceDto implements views.DifferenceView {
  @Text("A report's field, such as `accuracy`, or `hallucination_rate`.") figure!: string;
  @Figure() baseline?: number;
  @Figure() candidate?: number;
  @Figure('candidate - baseline, when both have the figure.') difference?: number;
}

@ApiSchema({ name: 'ChangedCase' })
class ChangedCaseDto implements views.ChangedCaseView {
  @Text() id!: string;
  @ApiProperty({ type: CaseDto }) baseline!: CaseDto;
  @ApiProperty({ type: CaseDto }) candidate!: CaseDto;
}

@ApiSchema({ name: 'EvaluationComparison' })
export class ComparisonDto implements views.ComparisonView {
  @ApiProperty({ type: EvaluationDto }) baseline!: EvaluationDto;
  @ApiProperty({ type: EvaluationDto }) candidate!: EvaluationDto;
  @ApiProperty({ type: [DifferenceDto] }) differences!: DifferenceDto[];
  @ApiProperty({ type: [ChangedCaseDto] }) fixed!: ChangedCaseDto[];
  @ApiProperty({ type: [ChangedCaseDto] }) broken!: ChangedCaseDto[];
  @Count() only_in_baseline!: number;
  @Count() only_in_candidate!: number;
}

@ApiSchema({ name: 'DeletedEvaluation' })
export class DeletedEvaluationDto {
  @Text() id!: string;
  @Flag() deleted!: boolean;
}
