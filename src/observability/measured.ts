import { type Operation, Span } from '../core/tracing.js';

/**
 * Whether metrics and totals count it. A rehearsal's runs must page nobody, and reading a document is no search.
 * The calls below both are real, and count.
 */
export function isMeasured(span: Span): span is Span & { operation: Exclude<Operation, { kind: 'format' }> } {
  const { kind } = span.operation;
  return kind === 'agent'
    ? !span.scope.rehearsal
    : kind === 'retrieval'
      ? span.parent instanceof Span
      : kind !== 'format';
}
