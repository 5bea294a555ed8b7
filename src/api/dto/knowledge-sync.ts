import { ApiProperty, ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import type { SyncView } from '../../knowledge/sources/view.js';
import { envelopeOf } from './envelopes.js';
import { Count, TimeOrNull } from './fields.js';

@ApiSchema({ name: 'SyncFailure' })
class FailureDto {
  @ApiProperty({ type: String }) path!: string;
  @ApiProperty({ type: String }) reason!: string;
}

@ApiSchema({ name: 'Sync' })
class SyncDto implements SyncView {
  @ApiProperty({ type: String, description: 'One of: none, running, done, failed.' }) status!: SyncView['status'];
  @ApiProperty({ type: Boolean, description: 'Whether this request began it.' }) started!: boolean;
  @ApiPropertyOptional({ type: String, nullable: true }) error_message!: string | null;
  @Count('Of a type that is read.') files!: number;
  @Count('Queued. Each document tells how it fared.') added!: number;
  @Count('Queued again.') changed!: number;
  @Count() unchanged!: number;
  @Count() removed!: number;
  @Count('Hidden, or of another type.') skipped!: number;
  @ApiProperty({ type: [String], description: 'The first 20 skipped files that are not hidden.' })
  unsupported!: string[];
  @Count('Could not be queued.') failed!: number;
  @ApiProperty({ type: [FailureDto], description: 'The first 1000.' }) failures!: FailureDto[];
  @TimeOrNull() started_at!: string | null;
  @TimeOrNull() finished_at!: string | null;
}

export const syncEnvelope = envelopeOf('SyncEnvelope', SyncDto);
