import type { KnowledgeUse } from '../../config/retrieval-schema.js';
import { GatewayError } from '../../core/errors.js';
import type { MetadataFilter, MetadataValue } from '../../core/knowledge.js';
import type { Caller } from '../../core/tool.js';
import { callerValue } from '../caller-values.js';
import type { Place } from '../place.js';

const maxBoundValues = 100;

/** Throws a `GatewayError` when the request lacks a value, so that no search is ever made without its filter. */
export type FilterOf = (caller: Caller) => MetadataFilter | undefined;

const isValue = (value: unknown): value is MetadataValue => ['string', 'number', 'boolean'].includes(typeof value);

function checked(value: unknown, source: string): MetadataFilter[string] {
  if (isValue(value)) return value;
  if (Array.isArray(value) && value.length > 0 && value.length <= maxBoundValues && value.every(isValue)) return value;
  const shapes = `text, a number below 2^53, true or false, or a list of 1 to ${maxBoundValues} of those`;
  throw new GatewayError('invalid_request', `${source} filters the agent's knowledge, so it must be ${shapes}.`);
}

export function compileFilter({ filter, bind = {} }: KnowledgeUse, tool: string, place: Place): FilterOf {
  const bound = Object.entries(bind).map(([field, source]) => {
    const at = place.at('bind', field);
    if (filter && Object.hasOwn(filter, field)) at.report('This field is also in "filter". Remove one of them');
    return { field, source, read: at.attempt(() => callerValue(source, tool)) };
  });
  if (bound.length === 0) return () => filter;
  return (caller) => ({
    ...filter,
    ...Object.fromEntries(bound.map(({ field, source, read }) => [field, checked(read?.(caller), source)])),
  });
}
