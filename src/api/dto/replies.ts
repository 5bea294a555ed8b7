import { ApiProperty, ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import type { StageView, UsageView } from '../../runs/views/stages.js';
import type { SessionStateView } from '../../runs/views/reader.js';
import type { MessageView } from '../../runs/views/transcript.js';
import type { PauseView, RunView, ToolCallView } from '../../runs/views/run.js';
import { AttachmentDto } from './attachments.js';
import { Text, TextOrNull, Time, TimeOrNull } from './fields.js';
import { SourceDto } from './sources.js';

// These classes only describe replies for the OpenAPI document. Open sets are strings, so that old clients keep working.
const freeForm = { type: 'object', additionalProperties: true } as const;
const toolStatuses = '`ok`, `error`, `denied`, `not_run`, or `unknown`: a write that may have taken effect.';

@ApiSchema({ name: 'ToolCall' })
class ToolCallDto implements ToolCallView {
  @Text() name!: string;
  @Text(toolStatuses) status!: ToolCallView['status'];
}

@ApiSchema({ name: 'Usage' })
export class UsageDto implements UsageView {
  @ApiProperty({ type: 'integer', format: 'int64' }) input_tokens!: number;
  @ApiProperty({ type: 'integer', format: 'int64' }) output_tokens!: number;
  @ApiPropertyOptional({ type: Number, nullable: true, description: 'Null when the model has no price.' })
  cost!: number | null;
  @ApiPropertyOptional({ type: Boolean, description: 'The upstream reported no usage.' }) estimated?: boolean;
}

@ApiSchema({ name: 'RunError' })
class RunErrorDto {
  @ApiProperty({ type: 'integer' }) code!: number;
  @Text() error!: string;
  @Text() message!: string;
}

@ApiSchema({ name: 'Approval', description: 'An approval, or a question from the agent.' })
export class ApprovalDto implements PauseView {
  @Text() id!: string;
  @Text('`approval` or `question`.') kind!: PauseView['kind'];
  @Text('`pending`, `approved`, `denied`, `expired`, `answered` or `cancelled`.') status!: PauseView['status'];
  @Text() run_id!: string;
  @Text() session_id!: string;
  @TextOrNull() user_id!: string | null;
  @Text() agent!: string;
  @Text() tool!: string;
  @ApiProperty({ ...freeForm, description: 'Exactly what will be sent, with the bound values.' }) arguments!: object;
  @Text('What the model said or thought when it made the call.') reasoning!: string;
  @TextOrNull('Show it to the approver: an earlier call of this tool may have taken effect.') warning!: string | null;
  @TextOrNull() question!: string | null;
  @ApiPropertyOptional({ type: [String], nullable: true }) options!: string[] | null;
  @Time() created_at!: string;
  @Time() expires_at!: string;
  @TimeOrNull() decided_at!: string | null;
  @TextOrNull() decided_by!: string | null;
  @TextOrNull() reason!: string | null;
}

@ApiSchema({ name: 'Stage', description: 'A stage of a workflow, or a call of one agent by another.' })
class StageDto implements StageView {
  @Text('Its path, such as `analysts/2`.') name!: string;
  @Text() agent!: string;
  @Text('The agent that asked it.') sender!: string;
  @Text('`running`, `completed`, `skipped` or `failed`.') status!: StageView['status'];
  @TextOrNull() content!: string | null;
  @ApiPropertyOptional({ ...freeForm, nullable: true }) structured!: object | null;
  @ApiProperty(freeForm) metadata!: object;
  @TextOrNull() stop_reason!: string | null;
  @TextOrNull() instructions_version!: string | null;
  @TextOrNull() error!: string | null;
  @ApiProperty({ type: UsageDto }) usage!: UsageDto;
}

@ApiSchema({ name: 'Run' })
export class RunDto implements RunView {
  @Text() run_id!: string;
  @Text() session_id!: string;
  @TextOrNull() user_id!: string | null;
  @Text('Of the request that started the run.') trace_id!: string;
  @Text() agent!: string;
  @Text('`queued`, `running`, `waiting`, `completed`, `failed` or `cancelled`.') status!: RunView['status'];
  @TextOrNull('The answer.') content!: string | null;
  @ApiProperty({ type: [AttachmentDto], description: 'What its tools made.' }) attachments!: AttachmentDto[];
  @ApiPropertyOptional({ ...freeForm, nullable: true }) structured!: object | null;
  @ApiProperty({ type: [SourceDto] }) sources!: SourceDto[];
  @ApiProperty({ type: [ToolCallDto] }) tool_calls!: ToolCallDto[];
  @ApiProperty({ type: [ApprovalDto] }) pending!: ApprovalDto[];
  @ApiProperty({ type: [StageDto] }) steps!: StageDto[];
  @TextOrNull('Why a workflow ended: `stop_when`, `done_signal`, `converged` or `max_rounds`.') stop_reason!:
    string | null;
  @TextOrNull() instructions_version!: string | null;
  @ApiProperty(freeForm) metadata!: object;
  @Time() created_at!: string;
  @TimeOrNull() finished_at!: string | null;
  @ApiPropertyOptional({ type: RunErrorDto }) error!: RunErrorDto | null;
  @ApiProperty({ type: UsageDto }) usage!: UsageDto;
  @ApiProperty({ type: Boolean, description: 'A fallback reply, or an answer made without some knowledge or tools.' })
  degraded!: boolean;
  @ApiPropertyOptional({ type: Boolean, description: 'True for a run of an evaluation, or a re-run.' })
  rehearsal?: boolean;
}

@ApiSchema({ name: 'MessageToolCall' })
class MessageToolCallDto {
  @Text() id!: string;
  @Text() name!: string;
  @ApiProperty(freeForm) arguments!: object;
}

@ApiSchema({ name: 'Message' })
export class MessageDto implements MessageView {
  @Text('`user`, `assistant` or `tool`.') role!: MessageView['role'];
  @Text() content!: string;
  @ApiProperty({ type: [AttachmentDto] }) attachments!: AttachmentDto[];
  @Text() sender!: string;
  @Text() receiver!: string;
  @Text() run_id!: string;
  @TextOrNull("Of a message between a workflow's agents.") stage!: string | null;
  @Time() created_at!: string;
  @ApiProperty({ type: [SourceDto], description: "Of an answer: its run's." }) sources!: SourceDto[];
  @ApiProperty({ type: [MessageToolCallDto] }) tool_calls!: MessageToolCallDto[];
  @TextOrNull() tool_call_id!: string | null;
  @TextOrNull(`Of a tool's result: ${toolStatuses}`) status!: MessageView['status'];
  @ApiProperty(freeForm) metadata!: object;
}

@ApiSchema({ name: 'Agent' })
export class AgentDto {
  @Text() name!: string;
  @Text() description!: string;
  @ApiProperty({ type: [String] }) tools!: string[];
  @ApiProperty({ type: Boolean, description: 'It answers when a query names no agent.' }) default!: boolean;
}

@ApiSchema({ name: 'SessionState' })
export class SessionStateDto implements SessionStateView {
  @Text() session_id!: string;
  @ApiProperty({ ...freeForm, description: 'The variables that tools and the model have set.' }) state!: object;
  @TextOrNull('What the model is told of the turns that no longer fit its window.') summary!: string | null;
}

@ApiSchema({ name: 'DeletedSession' })
export class DeletedSessionDto {
  @Text() session_id!: string;
  @ApiProperty({ type: Boolean }) deleted!: boolean;
}

@ApiSchema({ name: 'Health' })
export class HealthDto {
  @Text() status!: string;
}
