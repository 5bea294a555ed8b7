import { ApiProperty, ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import type { SourceView } from '../../runs/views/sources.js';

@ApiSchema({ name: 'Source', description: "A passage that an agent's model was shown." })
export class SourceDto implements SourceView {
  @ApiProperty({ type: String, description: 'The name of its knowledge base.' }) knowledge!: string;
  @ApiProperty({ type: String }) document_id!: string;
  @ApiProperty({ type: String }) title!: string;
  @ApiPropertyOptional({ type: 'integer', nullable: true }) page!: number | null;
  @ApiPropertyOptional({ type: String, nullable: true }) url!: string | null;
  @ApiProperty({ type: String }) text!: string;
  @ApiProperty({ type: Number, description: 'Higher is better, within one search of one base.' }) score!: number;
}
