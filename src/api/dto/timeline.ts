import { ApiProperty, ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import type { TimelineView } from '../../insights/timeline.js';
import { AttachmentDto } from './attachments.js';
import { Amount, Count, Flag, FreeForm, ListOf, MaskedFields, OptionalText, Text, TextOrNull, Time } from './fields.js';
import { RunDto, UsageDto } from './replies.js';

@ApiSchema({ name: 'PromptTokens', description: "What a prompt's tokens were spent on. Every part is an estimate." })
class PromptTokensDto {
  @Count() instructions!: number;
  @Count() tool_definitions!: number;
  @Count() summary!: number;
  @Count("Earlier turns, and the model's own earlier steps.") history!: number;
  @Count() passages!: number;
  @Count() tool_results!: number;
  @Count() question!: number;
  @Flag('The parts were scaled to add up to the input tokens that the model reported.') scaled!: boolean;
}

@ApiSchema({ name: 'TimelineStep', description: 'A field that does not apply is left out.' })
class TimelineStepDto implements Omit<TimelineView['steps'][number], 'kind'> {
  @Text() id!: string;
  @OptionalText('The stage or the tool call that it is part of.') parent_id?: string;
  @Count('0 without a parent.') depth!: number;
  @Text('`model` (a thought), `tool` (an action and its observation), `retrieval`, `stage`, `step` or `wait`.')
  kind!: string;
  @Text('The model, tool or stage. Of a wait: `turn`, `approval`, `answer`, `retry` or `recovery`.') name!: string;
  @Text() agent!: string;
  @Amount('From the creation of the run.') start_ms!: number;
  @Amount() duration_ms!: number;
  @Text(
    "`ok`, `error`, `running`, `pending`, `skipped`, `rejected` (a draft), or a tool call's or an approval's status.",
  )
  status!: string;
  @OptionalText('What a stage was asked.') input?: string;
  @OptionalText('What a model or a stage said.') text?: string;
  @OptionalText() thinking?: string;
  @OptionalText("A tool call's, as JSON text.") arguments?: string;
  @OptionalText() result?: string;
  @OptionalText() error?: string;
  @OptionalText('Who ended a wait for an approval.') decided_by?: string;
  @ApiPropertyOptional({ type: UsageDto }) usage?: UsageDto;
  @ApiPropertyOptional({ type: PromptTokensDto }) prompt?: PromptTokensDto;
  @MaskedFields() masked!: string[];
}

@ApiSchema({ name: 'Timeline' })
export class TimelineDto implements Omit<TimelineView, 'run' | 'steps'> {
  @ApiProperty({ type: RunDto }) run!: RunDto;
  @Text() question!: string;
  @ListOf(AttachmentDto, 'What was sent with the question. Empty until the run has started.')
  question_attachments!: AttachmentDto[];
  @Amount('Until it finished, or until now.') duration_ms!: number;
  @ListOf(TimelineStepDto, 'In the order of a waterfall: each step is followed by its parts.')
  steps!: TimelineStepDto[];
  @MaskedFields() masked!: string[];
}

@ApiSchema({ name: 'Session' })
export class SessionDto {
  @Text() session_id!: string;
  @TextOrNull() user_id!: string | null;
  @Text('Of its latest run, as are the fields that follow.') agent!: string;
  @Text() run_id!: string;
  @Text() status!: string;
  @Text('The first 200 characters.') question!: string;
  @Time() updated_at!: string;
  @MaskedFields() masked!: string[];
}

@ApiSchema({ name: 'ContextMessage' })
class ContextMessageDto {
  @Text('`user`, `assistant` or `tool`.') role!: string;
  @Text() sender!: string;
  @Text('With what the gateway adds for the model, and tool calls as `name(arguments)`.') content!: string;
  @Count('An estimate.') tokens!: number;
  @MaskedFields() masked!: string[];
}

@ApiSchema({ name: 'SessionContext', description: 'What the model would be sent before the next question.' })
export class SessionContextDto {
  @Text() session_id!: string;
  @Text('That of the latest run.') agent!: string;
  @TextOrNull('Null when the agent no longer exists.') instructions!: string | null;
  @TextOrNull() summary!: string | null;
  @FreeForm("The session's variables.") state!: object;
  @ListOf(ContextMessageDto) messages!: ContextMessageDto[];
  @ApiProperty({ type: PromptTokensDto }) prompt!: PromptTokensDto;
  @Count("The model's, in tokens. 0 when the agent no longer exists.") context_window!: number;
  @MaskedFields() masked!: string[];
}
