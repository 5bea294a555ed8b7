import { ApiProperty, ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import type { SearchItem, SearchView } from '../../knowledge/search-view.js';
import type { BaseView, ChunkView, DocumentView, Inspection } from '../../knowledge/service.js';
import { envelopeOf, pageOf } from './envelopes.js';
import { Count, CountOrNull, Flag, FreeForm, Text, TextOrNull, Time } from './fields.js';
import { documentStatuses } from './knowledge-requests.js';
import { UsageDto } from './replies.js';
import { SourceDto } from './sources.js';

@ApiSchema({ name: 'KnowledgeBase' })
class BaseDto implements BaseView {
  @Text() name!: string;
  @Text() description!: string;
  @Flag('All tenants read the same documents.') shared!: boolean;
  @Flag("Whether this tenant's admins can add and delete documents.") writable!: boolean;
  @TextOrNull('The embedding model. Null: keywords alone.') embedding!: string | null;
  @Flag("Its vectors are another model's, so searches are refused.") needs_reembedding!: boolean;
  @Count('Ready or pending, and not those that failed.') documents!: number;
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
  @TextOrNull() url!: string | null;
  @FreeForm() metadata!: Record<string, unknown>;
  @Text(`Of the latest upload: ${documentStatuses.join(', ')}.`) status!: DocumentView['status'];
  @TextOrNull("The failure's stable name.") error!: DocumentView['error'];
  @TextOrNull() error_message!: string | null;
  @Count('In bytes.') size!: number;
  @Count('Of the version that searches find. An earlier one stays when its replacement fails.') chunks!: number;
  @CountOrNull('Of a PDF.') pages!: number | null;
  @CountOrNull('So far.') pages_read!: number | null;
  @ApiProperty({ type: [OmissionDto], description: 'Pages and sheets whose text is missing.' }) unread!: OmissionDto[];
  @ApiProperty({ type: [OmissionDto], description: 'Figures without a caption.' }) uncaptioned!: OmissionDto[];
  @Time() created_at!: string;
  @Time() updated_at!: string;
}

@ApiSchema({ name: 'Chunk' })
class ChunkDto implements ChunkView {
  @Count('From 0.') position!: number;
  @CountOrNull() page!: number | null;
  @Text() text!: string;
  @Flag('The text is the caption of a figure.') figure!: boolean;
}

@ApiSchema({ name: 'DocumentDetail' })
class InspectionDto extends DocumentDto implements Inspection {
  @ApiProperty({ type: [ChunkDto], description: 'A page of its chunks.' }) items!: ChunkDto[];
  @TextOrNull('Null on the last page.') next_cursor!: string | null;
}

@ApiSchema({ name: 'SearchImage', description: 'With include_image, on the one best figure.' })
class ImageDto {
  @Text() media_type!: string;
  @Text('In base64.') data!: string;
}

@ApiSchema({ name: 'SearchItem' })
class SearchItemDto extends SourceDto implements SearchItem {
  @FreeForm() metadata!: Readonly<Record<string, unknown>>;
  @ApiPropertyOptional({ type: ImageDto }) image?: ImageDto;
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
