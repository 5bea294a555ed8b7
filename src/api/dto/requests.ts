import { ApiProperty, ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import { Allow, IsBoolean, IsDefined, IsIn, IsString, Matches, MaxLength } from 'class-validator';
import { isObject } from '../../core/json.js';
import type { AttachmentSource } from '../../media/sources.js';
import { maxIdLength, metadataRule, schemaRule, timeZoneRule } from '../../runs/asking/query-rules.js';
import { type RunStatus, runStatuses } from '../../runs/session/record.js';
import { AttachmentRequestDto, readAttachments } from './attachments.js';
import { Convert, IsId, IsWithin, Rule, Switch } from './rules.js';

const maxWaitSeconds = 3600;
const maxReasonLength = 2000;
const maxPageLimit = 1000;

const id = { type: String, minLength: 1, maxLength: maxIdLength };
const userId = { ...id, description: 'The user on whose behalf a trusted backend calls. Or send X-User-Id.' };
const waitSeconds = {
  type: Number,
  minimum: 0,
  maximum: maxWaitSeconds,
  description: 'Answer 202 when the run takes longer. It goes on.',
};

const masked = 'Replace the values of sensitive fields with `***`.';

@ApiSchema({ name: 'QueryRequest' })
export class QueryDto {
  @ApiPropertyOptional({
    type: String,
    description: 'Required unless there are attachments.',
    example: 'Where is order 12345?',
  })
  @IsString({ message: 'content must be text' })
  content?: string;

  @ApiPropertyOptional({ ...id, description: 'Turns of one session share their memory. Made up when absent.' })
  @IsId()
  session_id?: string;

  @ApiPropertyOptional({ ...id, description: 'One of GET /agents. The first one when absent.' })
  @IsId()
  agent?: string;

  @ApiPropertyOptional(userId)
  @IsId()
  user_id?: string;

  @ApiPropertyOptional({ type: String, description: 'An IANA name such as Asia/Shanghai. UTC when absent.' })
  @Rule('isTimeZone', timeZoneRule)
  time_zone?: string;

  @ApiPropertyOptional({
    type: 'object',
    additionalProperties: true,
    description: 'Returned with the run, and given to tools.',
  })
  @Rule('isMetadata', metadataRule)
  metadata?: Record<string, unknown>;

  @ApiPropertyOptional(waitSeconds)
  @IsWithin(0, maxWaitSeconds)
  wait_seconds?: number;

  @ApiPropertyOptional({
    type: Boolean,
    description: 'Cancel a run that waits for approval, and go on with this message.',
  })
  @IsBoolean()
  supersede?: boolean;

  @ApiPropertyOptional({
    type: [AttachmentRequestDto],
    description: 'Files can also be uploaded as multipart/form-data.',
  })
  @Convert(readAttachments)
  @Allow()
  attachments?: AttachmentSource[];

  @ApiPropertyOptional({
    type: 'object',
    additionalProperties: true,
    description: 'A JSON Schema. The object that matches it comes back as `structured`.',
  })
  // A generated Java client sends an empty map for one that was never set.
  @Convert((value) => (isObject(value) && Object.keys(value).length === 0 ? undefined : value))
  @Rule('isSchema', schemaRule)
  output_schema?: Record<string, unknown>;
}

@ApiSchema({ name: 'DecisionRequest' })
export class DecisionDto {
  @ApiProperty({ type: String, description: '`approve` or `deny`.', example: 'approve' })
  @IsDefined({ message: 'decision is required: approve or deny' })
  @IsIn(['approve', 'deny'])
  decision!: 'approve' | 'deny';

  @ApiPropertyOptional({
    type: String,
    maxLength: maxReasonLength,
    description: "Kept on the record. The model reads a denial's.",
  })
  @MaxLength(maxReasonLength)
  @IsString()
  reason?: string;

  @ApiPropertyOptional(waitSeconds)
  @IsWithin(0, maxWaitSeconds)
  wait_seconds?: number;
}

export class UserQueryDto {
  @ApiPropertyOptional(userId)
  @IsId()
  user_id?: string;
}

export class PageQueryDto extends UserQueryDto {
  @ApiPropertyOptional({ type: 'integer', minimum: 1, maximum: maxPageLimit, default: 100 })
  @Convert(Number)
  @IsWithin(1, maxPageLimit, true)
  limit = 100;

  @ApiPropertyOptional({ type: String, description: "The previous page's next_cursor." })
  @Convert((value) => (value === '' ? undefined : value))
  @IsString()
  cursor?: string;
}

export class MessagesQueryDto extends PageQueryDto {
  @Switch("Also list the messages between a workflow's agents.") stages?: boolean;
  @Switch(masked) masked?: boolean;
}

export class ApprovalsQueryDto extends PageQueryDto {
  @ApiPropertyOptional(id)
  @IsId()
  session_id?: string;

  @ApiPropertyOptional(id)
  @IsId()
  agent?: string;
}

export class TracedQueryDto extends ApprovalsQueryDto {
  @ApiPropertyOptional({ type: String })
  @Convert((value) => (typeof value === 'string' ? value.toLowerCase() : value))
  @Matches(/^[0-9a-f]{32}$/, { message: 'trace_id must be 32 hex digits' })
  trace_id?: string;
}

export class RunsQueryDto extends TracedQueryDto {
  @ApiPropertyOptional({ type: String, description: `One of: ${runStatuses.join(', ')}.` })
  @IsIn(runStatuses)
  status?: RunStatus;

  @Switch(masked) masked?: boolean;
}
