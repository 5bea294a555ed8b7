import { ApiProperty, ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import { GatewayError } from '../../core/errors.js';
import { isObject } from '../../core/json.js';
import { type AttachmentSource, maxNameLength, readSource } from '../../media/sources.js';
import type { AttachmentView } from '../../runs/views/attachments.js';

const kinds = '`image`, `audio`, `video` or `file`.';
const fields = ['type', 'url', 'data', 'media_type', 'name'];

@ApiSchema({ name: 'AttachmentRequest', description: 'Give either url or data.' })
export class AttachmentRequestDto {
  @ApiPropertyOptional({ type: String, description: `${kinds} Checked against the bytes.` }) type?: string;
  @ApiPropertyOptional({ type: String, description: 'An http, https, file or data: URL.' }) url?: string;
  @ApiPropertyOptional({ type: String, description: 'Base64, or a data: URL.' }) data?: string;
  @ApiPropertyOptional({ type: String, example: 'image/png' }) media_type?: string;
  @ApiPropertyOptional({ type: String, maxLength: maxNameLength }) name?: string;
}

@ApiSchema({ name: 'Attachment' })
export class AttachmentDto implements AttachmentView {
  @ApiProperty({ type: String }) id!: string;
  @ApiProperty({ type: String, description: kinds }) type!: AttachmentView['type'];
  @ApiProperty({ type: String }) media_type!: string;
  @ApiPropertyOptional({ type: String, nullable: true }) name!: string | null;
  @ApiProperty({ type: 'integer', format: 'int64', description: 'In bytes.' }) size!: number;
  @ApiProperty({ type: String, description: 'The path to GET it from, with the same credentials.' }) url!: string;
}

/** Decodes them at once, so that their base64 is not kept while the run lasts. An empty list means none. */
export function readAttachments(list: unknown): AttachmentSource[] | undefined {
  if (!Array.isArray(list)) throw new GatewayError('invalid_request', 'attachments must be a list.');
  const sources = list.map((item: unknown, index) => {
    const where = `attachments[${index}]`;
    if (!isObject(item)) throw new GatewayError('invalid_request', `${where} must be an object with url or data.`);
    const unknown = Object.keys(item).find((name) => item[name] !== null && !fields.includes(name));
    if (unknown === undefined) return readSource({ ...item, mediaType: item.media_type, earlier: undefined }, where);
    const message = `Unknown field "${unknown.slice(0, 100)}" in ${where}. The fields are: ${fields.join(', ')}.`;
    throw new GatewayError('invalid_request', message);
  });
  return sources.length > 0 ? sources : undefined;
}
