import type { Type } from '@nestjs/common';
import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';

// How a reply's fields are described in the OpenAPI document.
type Field = (description?: string) => PropertyDecorator;

export const Text: Field = (description) => ApiProperty({ type: String, description });
export const Time: Field = (description) => ApiProperty({ type: String, format: 'date-time', description });
export const Count: Field = (description) => ApiProperty({ type: 'integer', format: 'int64', description });
export const Amount: Field = (description) => ApiProperty({ type: Number, description });
export const Flag: Field = (description) => ApiProperty({ type: Boolean, description });
export const OptionalText: Field = (description) => ApiPropertyOptional({ type: String, description });
export const AmountOrNull: Field = (description) => ApiPropertyOptional({ type: Number, nullable: true, description });
export const TextOrNull: Field = (description) => ApiPropertyOptional({ type: String, nullable: true, description });
export const TimeOrNull: Field = (description) =>
  ApiPropertyOptional({ type: String, format: 'date-time', nullable: true, description });
export const CountOrNull: Field = (description) =>
  ApiPropertyOptional({ type: 'integer', nullable: true, description });
export const FreeForm: Field = (description) =>
  ApiProperty({ type: 'object', additionalProperties: true, description });

export const ListOf = (type: Type, description?: string): PropertyDecorator =>
  ApiProperty({ type: [type], description });

export const MaskedFields = (): PropertyDecorator =>
  ListOf(String, 'The fields of this object in which `***` stands for a masked value.');
