import { applyDecorators } from '@nestjs/common';
import { ApiProperty, ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import { Allow, IsBoolean, IsDefined, IsIn } from 'class-validator';
import { maxTopK } from '../../config/knowledge-schema.js';
import { isObject } from '../../core/json.js';
import type { MetadataFilter } from '../../core/knowledge.js';
import type { DocumentStatus } from '../../knowledge/index/index.js';
import { limits } from '../../knowledge/service.js';
import { maxDepth, metadataRule, type Rule as ValueRule } from '../../runs/asking/query-rules.js';
import { PageQueryDto, UserQueryDto } from './requests.js';
import { Convert, digitsOf, IsWithin, Rule, Switch } from './rules.js';

export const documentStatuses = ['queued', 'processing', 'ready', 'failed'] as const;
const maxFilterValues = 1000;
const maxLabelLength = 2000;

const isLine = (value: unknown): value is string => typeof value === 'string' && !/[\p{Cc}\p{Cs}]/u.test(value);

/** Metadata and filters keep an integer beyond 2^53 as the text of its digits. Deeper nesting is refused later. */
function exact(value: unknown, depth = 0): unknown {
  if (typeof value === 'bigint') return String(value);
  if (typeof value !== 'object' || value === null || depth > maxDepth) return value;
  if (Array.isArray(value)) return value.map((item) => exact(item, depth + 1));
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, exact(item, depth + 1)]));
}

/** HTTP clients take dots out of a path, so a document with such an id could not be named there. */
export const documentIdRule: ValueRule = (value) =>
  isLine(value) && !/^\.{0,2}$/.test(value) && Buffer.byteLength(value) <= limits.idBytes
    ? undefined
    : `must be one line of 1 to ${limits.idBytes} bytes, and neither "." nor ".."`;

const labelRule: ValueRule = (value) =>
  typeof value === 'string' && value.length <= maxLabelLength && !/[\0\p{Cs}]/u.test(value)
    ? undefined
    : `must be text of at most ${maxLabelLength} characters`;

const filterRule: ValueRule = (filter) => {
  // Each field costs a query of the index, also one whose list is empty.
  const fields = isObject(filter) ? Object.values(filter) : [undefined];
  const values = fields.flat();
  return Math.max(fields.length, values.length) <= maxFilterValues &&
    values.every((one) => /^(string|number|boolean)$/.test(typeof one))
    ? undefined
    : `must give each field a text, a number, true or false, or a list of them; ${maxFilterValues} values at most`;
};

const freeForm = { type: 'object', additionalProperties: true } as const;
const Label = (description: string): PropertyDecorator =>
  applyDecorators(
    ApiPropertyOptional({ type: String, maxLength: maxLabelLength, description }),
    Convert((value) => (value === '' ? undefined : value)),
    Rule('isLabel', labelRule),
  );
const Filter = (): PropertyDecorator =>
  applyDecorators(
    ApiPropertyOptional({ ...freeForm, description: 'Each metadata field must equal the value, or one of the list.' }),
    Convert(exact),
    Rule('isFilter', filterRule),
  );

class DescriptionDto {
  @ApiPropertyOptional({ type: String, description: "The same id replaces. Absent: the file's name, or a digest." })
  @Convert(digitsOf)
  @Rule('isDocumentId', documentIdRule)
  id?: string;

  @Label("Absent: the file's name, or the id.") title?: string;
  @Label('Where a reader finds the original. It is never fetched.') url?: string;

  @ApiPropertyOptional({ ...freeForm, description: 'Searches can filter by its top-level fields.' })
  @Convert(exact)
  @Rule('isMetadata', metadataRule)
  metadata?: Record<string, unknown>;
}

@ApiSchema({ name: 'DocumentRequest' })
export class TextDocumentDto extends DescriptionDto {
  @ApiProperty({ type: String, description: 'Plain text or Markdown.' })
  @Rule('isText', (value) => (typeof value === 'string' ? undefined : 'must be text'))
  @IsDefined({ message: 'text is required' })
  text!: string;
}

@ApiSchema({ name: 'DocumentsRequest' })
export class DocumentsDto {
  @ApiProperty({ type: [TextDocumentDto], maxItems: limits.documents })
  @Rule('isList', (value) =>
    Array.isArray(value) && value.length > 0 && value.length <= limits.documents
      ? undefined
      : `must be a list of 1 to ${limits.documents} documents`,
  )
  @IsDefined({ message: 'documents is required' })
  documents!: unknown[];
}

@ApiSchema({ name: 'DocumentUpload', description: 'id, title and url go with one file only. metadata is JSON.' })
export class UploadDto extends DescriptionDto {
  @ApiProperty({ type: 'array', items: { type: 'string', format: 'binary' }, maxItems: limits.files })
  @Allow()
  file?: unknown;
}

export class AddQueryDto extends UserQueryDto {
  @Switch('Answer 202 once the documents are stored and queued.')
  async?: boolean;
}

export class DocumentsQueryDto extends PageQueryDto {
  @ApiPropertyOptional({ type: String, description: `One of: ${documentStatuses.join(', ')}.` })
  @IsIn(documentStatuses)
  status?: DocumentStatus;
}

@ApiSchema({ name: 'SearchRequest' })
export class SearchDto extends UserQueryDto {
  @ApiProperty({ type: String, maxLength: limits.query, example: 'How long does a refund take?' })
  @Rule('isQuery', (value) =>
    typeof value === 'string' && /\S/.test(value) && value.length <= limits.query
      ? undefined
      : `must be text of at most ${limits.query} characters, and not blank`,
  )
  @IsDefined({ message: 'query is required' })
  query!: string;

  @ApiPropertyOptional({ type: 'integer', minimum: 1, maximum: maxTopK, description: "Absent: the base's own." })
  @IsWithin(1, maxTopK, true)
  top_k?: number;

  @Filter() filter?: MetadataFilter;

  @ApiPropertyOptional({ type: Boolean, description: "Also send the bytes of the best figure, in its item's image." })
  @IsBoolean()
  include_image?: boolean;
}

@ApiSchema({ name: 'DeleteDocumentsRequest', description: 'Give ids, a filter, both, or all: true.' })
export class DeleteDocumentsDto extends UserQueryDto {
  @ApiPropertyOptional({ type: [String], maxItems: limits.documents })
  @Convert((value) => (Array.isArray(value) ? value.map(digitsOf) : value))
  @Rule('isIds', (value) =>
    Array.isArray(value) && value.length <= limits.documents && !value.some(documentIdRule)
      ? undefined
      : `must be a list of at most ${limits.documents} document ids`,
  )
  ids?: string[];

  @Filter() filter?: MetadataFilter;

  @ApiPropertyOptional({ type: Boolean })
  @IsBoolean()
  all?: boolean;
}
