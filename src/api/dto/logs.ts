import { ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import { IsIn } from 'class-validator';
import { FreeForm, MaskedFields, OptionalText, Text, Time } from './fields.js';
import { TracedQueryDto } from './requests.js';
import { IsId } from './rules.js';

export class LogsQueryDto extends TracedQueryDto {
  @ApiPropertyOptional({ type: String, description: 'This level and above: `debug`, `info`, `warn` or `error`.' })
  @IsIn(['debug', 'info', 'warn', 'error'])
  level?: 'debug' | 'info' | 'warn' | 'error';

  @ApiPropertyOptional({ type: String })
  @IsId()
  run_id?: string;

  @ApiPropertyOptional({ type: String, description: 'Anywhere in the line, in any letter case.' })
  @IsId()
  text?: string;
}

@ApiSchema({ name: 'LogLine', description: 'A field that does not apply is left out.' })
export class LogLineDto {
  @Text() id!: string;
  @Time() at!: string;
  @Text('`debug`, `info`, `warn` or `error`.') level!: string;
  @Text() message!: string;
  @OptionalText() replica?: string;
  @OptionalText() trace_id?: string;
  @OptionalText() run_id?: string;
  @OptionalText() session_id?: string;
  @OptionalText() agent?: string;
  @FreeForm('The rest of the line.') fields!: object;
  @MaskedFields() masked!: string[];
}
