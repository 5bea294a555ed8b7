import { ApiProperty, ApiSchema } from '@nestjs/swagger';
import type { ErasureView, MemoryView } from '../../runs/user-data.js';
import { envelopeOf, pageOf } from './envelopes.js';

@ApiSchema({ name: 'Memory', description: 'A fact that an agent keeps about a user.' })
class MemoryDto implements MemoryView {
  @ApiProperty({ type: String }) id!: string;
  @ApiProperty({ type: String }) text!: string;
  @ApiProperty({ type: String, format: 'date-time' }) updated_at!: string;
}

@ApiSchema({ name: 'Erasure', description: 'What this request removed. A repeat finds nothing more.' })
class ErasureDto implements ErasureView {
  @ApiProperty({ type: String }) user_id!: string;
  @ApiProperty({ type: 'integer' }) sessions!: number;
  @ApiProperty({ type: 'integer' }) memories!: number;
}

export const userDataEnvelopes = {
  memories: pageOf('Memory', MemoryDto),
  memory: envelopeOf('MemoryEnvelope', MemoryDto),
  erasure: envelopeOf('ErasureEnvelope', ErasureDto),
};
