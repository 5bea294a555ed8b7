import { applyDecorators } from '@nestjs/common';
import { ApiProperty, ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import { z } from 'zod';
import type { AuditEvent } from '../../access/audit.js';
import { TracedQueryDto } from './requests.js';
import { Convert, IsId, Rule } from './rules.js';

const types =
  '`tool.started`, `tool.finished`, `approval.requested`, `approval.resolved`, `run.cancel_requested` or ' +
  '`session.deleted`; also `documents.submitted`, `documents.deleted`, `documents.reembedded` and `configuration.reloaded`. More may be added.';
const isoTime = z.iso.datetime({ offset: true });

const Text = (description?: string): PropertyDecorator => ApiPropertyOptional({ type: String, description });
const Filter = (description?: string): PropertyDecorator => applyDecorators(Text(description), IsId());

function millisecondsOf(value: unknown): number {
  // A plus sign that is typed into a URL arrives as a space.
  const text = String(value).replace(/ (?=\d\d:\d\d$)/, '+');
  return isoTime.safeParse(text).success ? Date.parse(text) : NaN;
}

const Time = (description: string): PropertyDecorator =>
  applyDecorators(
    ApiPropertyOptional({ type: String, format: 'date-time', description }),
    Convert(millisecondsOf),
    Rule('isTime', (value) =>
      Number.isNaN(value) ? 'must be a time with its zone, as in 2030-01-31T08:00:00Z' : undefined,
    ),
  );

export class AuditQueryDto extends TracedQueryDto {
  @Filter(types) type?: string;
  @Filter() run_id?: string;
  @Filter() tool?: string;
  @Filter("A call's outcome, or an approval's.") status?: string;
  @Time('From this time on.') since?: number;
  @Time('Before this time.') until?: number;
}

@ApiSchema({ name: 'AuditEvent', description: 'A field that does not apply is left out.' })
export class AuditEventDto implements AuditEvent {
  @ApiProperty({ type: String }) id!: string;
  @ApiProperty({ type: String, format: 'date-time' }) at!: string;
  @ApiProperty({ type: String, description: types }) type!: string;
  @ApiProperty({ type: String }) tenant!: string;
  @Text('Whose session it is.') user_id?: string;
  @Text() agent?: string;
  @Text() session_id?: string;
  @Text() run_id?: string;
  @Text() trace_id?: string;
  @Text("The key's name, or `jwt`.") credential?: string;
  @Text('The user who decided, cancelled or deleted.') actor_id?: string;
  @Text() tool?: string;
  @Text('The same in all events of one tool call.') call_id?: string;
  @Text() approval_id?: string;
  @Text("A call's outcome, or an approval's.") status?: string;
  @Text() reason?: string;
  @ApiPropertyOptional({ type: 'object', additionalProperties: true, description: 'Masked.' }) arguments?: object;
  @Text('In place of arguments that were too long: the start of their JSON.') arguments_cut?: string;
}
