import { ApiProperty, ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import type { SearchItem, SearchView } from '../../knowledge/search-view.js';
import type { BaseView, ChunkView, DocumentView, Inspection } from '../../knowledge/service.js';
import { envelopeOf, pageOf } from './envelopes.js';
import { documentStatuses } from './knowledge-requests.js';
import { UsageDto } from './replies.js';
import { SourceDto } from './sources.js';

const Text = (description?: string): PropertyDecorator => ApiProperty({ type: String, description });
const Count = (description?: string): PropertyDecorator => ApiProperty({ type: 'integer', description });
const Flag = (description?: string): PropertyDecorator => ApiProperty({ type: Boolean, description });
const Time = (): PropertyDecorator => ApiProperty({ type: String, format: 'date-time' });
const Metadata = (): PropertyDecorator => ApiProperty({ type: 'object', additionalProperties: true });
const OrNull = (type: 'string' | 'integer', description?: string): PropertyDecorator =>
  ApiPropertyOptional({ type, nullable: true, description });

@ApiSchema({ name: 'KnowledgeBase' })
class BaseDto implements BaseView {
  @Text() name!: string;
  @Text() description!: string;
  @Flag('All tenants read the same documents.') shared!: boolean;
  @Flag("Whether this tenant's admins can add and delete documents.") writable!: boolean;
  @OrNull('string', 'The embedding model. Null: keywords alone.') embedding!: string | null;
  @Flag("Its vectors are another model's, so searches are refused.") needs_reembedding!: boolean;
  @Count('Of any status.') documents!: number;
  @Count('Queued or being processed.') pending!: number;
  @Count() failed!: number;
  @Count() chunks!: number;
}

@ApiSchema({ name: 'Omission' })
class OmissionDto {
  @ApiPropertyOptional({ type: 'integer' }) page?: number;
  @Text() reason!: string;
}

@ApiSchema({ name: 'Document' })
class DocumentDto implements DocumentView {
  @Text() id!: string;
  @Text() title!: string;
  @OrNull('string') url!: string | null;
  @Metadata() metadata!: Record<string, unknown>;
  @Text(`Of the latest upload: ${documentStatuses.join(', ')}.`) status!: DocumentView['status'];
  @OrNull('string', "The failure's stable name.") error!: DocumentView['error'];
  @OrNull('string') error_message!: string | null;
  @Count('In bytes.') size!: number;
  @Count('Of the version that searches find. An earlier one stays when its replacement fails.') chunks!: number;
  @OrNull('integer', 'Of a PDF.') pages!: number | null;
  @OrNull('integer', 'So far.') pages_read!: number | null;
  @ApiProperty({ type: [OmissionDto], description: 'Pages whose text is missing.' }) unread!: OmissionDto[];
  @ApiProperty({ type: [OmissionDto], description: 'Figures without a caption.' }) uncaptioned!: OmissionDto[];
  @Time() created_at!: string;
  @Time() updated_at!: string;
}

@ApiSchema({ name: 'Chunk' })
class ChunkDto implements ChunkView {
  @Count('From 0.') position!: number;
  @OrNull('integer') page!: number | null;
  @Text() text!: string;
  @Flag('The text is the caption of a figure.') figure!: boolean;
}

@ApiSchema({ name: 'DocumentDetail' })
class InspectionDto extends DocumentDto implements Inspection {
  @ApiProperty({ type: [ChunkDto], description: 'A page of its chunks.' }) items!: ChunkDto[];
  @OrNull('string', 'Null on the last page.') next_cursor!: string | null;
}

@ApiSchema({ name: 'SearchImage' })
class ImageDto {
  @Text() media_type!: string;
  @Text('In base64.') data!: string;
}

@ApiSchema({ name: 'SearchItem' })
class SearchItemDto extends SourceDto implements SearchItem {
  @Metadata() metadata!: Readonly<Record<string, unknown>>;
  @ApiPropertyOptional({ type: ImageDto, description: 'With include_image, on the one best figure.' }) image?: ImageDto;
}

@ApiSchema({ name: 'SearchResult' })
class SearchResultDto implements SearchView {
  @ApiProperty({ type: [SearchItemDto], description: 'The best first.' }) items!: SearchItemDto[];
  @Flag('The embedding or rerank model was not used, so the order is a simpler one.') degraded!: boolean;
  @ApiProperty({ type: UsageDto }) usage!: UsageDto;
}

@ApiSchema({ name: 'DocumentCount' })
export class DocumentCountDto {
  @Count() documents!: number;
}

export const knowledgeEnvelopes = {
  bases: pageOf('KnowledgeBase', BaseDto),
  documents: pageOf('Document', DocumentDto),
  document: envelopeOf('DocumentEnvelope', DocumentDto),
  inspection: envelopeOf('DocumentDetailEnvelope', InspectionDto),
  search: envelopeOf('SearchResultEnvelope', SearchResultDto),
  count: envelopeOf('DocumentCountEnvelope', DocumentCountDto),
};
