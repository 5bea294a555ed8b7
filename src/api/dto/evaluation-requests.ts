import { ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import { Allow, IsArray, IsIn, IsString } from 'class-validator';
import { limits } from '../../evaluation/limits.js';
import { type Matcher, matchers } from '../../evaluation/views.js';
import type { AttachmentSource } from '../../media/sources.js';
import { readAttachments } from './attachments.js';
import { OptionalText } from './fields.js';
import { PageQueryDto, UserQueryDto } from './requests.js';
import { Convert, IsId, IsWithin, Switch } from './rules.js';

@ApiSchema({
  name: 'EvaluationRequest',
  description: 'Give cases or text, or send these fields as multipart/form-data with the file of cases.',
})
export class EvaluationRequestDto {
  @OptionalText('The first one when absent.')
  @IsId()
  agent?: string;

  @OptionalText("A label. An uploaded file's name when absent.")
  @IsId()
  name?: string;

  @ApiPropertyOptional({
    type: 'array',
    items: { type: 'object', additionalProperties: true },
    example: [{ input: 'Where is order 12345?', expected_output: 'shipped' }],
  })
  // A generated Java client sends an empty list for one that was never set.
  @Convert((value) => (Array.isArray(value) && value.length === 0 ? undefined : value))
  @IsArray()
  cases?: unknown[];

  @OptionalText('The text of a JSON, JSON Lines or CSV file of cases.')
  @IsString()
  text?: string;

  /** What a form's files become. */
  @Convert(readAttachments)
  @Allow()
  attachments?: AttachmentSource[];

  @OptionalText('`auto` (the default), `exact`, `contains` or `judge`.')
  @IsIn(matchers)
  match?: Matcher;

  @OptionalText('The name of the model that judges. Without one there is no hallucination rate.')
  @IsId()
  judge?: string;

  @Switch('Really run write tools that have no canned result.')
  run_writes?: boolean;

  @ApiPropertyOptional({ type: 'integer', minimum: 1, maximum: limits.concurrency, default: limits.defaultConcurrency })
  @Convert((value) => (typeof value === 'string' ? Number(value) : value))
  @IsWithin(1, limits.concurrency, true)
  concurrency?: number;

  @OptionalText('The user of cases that name none.')
  @IsId()
  user_id?: string;
}

export class CasesQueryDto extends PageQueryDto {
  @OptionalText('`passed` or `failed`.')
  @IsIn(['passed', 'failed'])
  status?: 'passed' | 'failed';
}

export class RerunQueryDto extends UserQueryDto {
  @Switch('Really run read tools for calls that have no recording.')
  live_reads?: boolean;
}
