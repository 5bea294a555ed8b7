import { ConfigurationError } from '../../core/errors.js';
import type { Caller } from '../../core/tool.js';
import { callerValue, callerValueHint, isCallerValue } from '../caller-values.js';
import type { Place } from '../place.js';
import { asText, placeholder } from './url-template.js';

/** Percent-encodes what a header cannot carry, and "%" itself, so that two callers never look the same. */
export function inHeader(value: unknown): string {
  return asText(value).replace(/[^\x20-\x24\x26-\x7e]+|^ | $/gu, encodeURIComponent);
}

/** A header's value with `{user_id}`-style placeholders. Only the caller fills them, never the model. */
function headerTemplate(template: string, tool: string): (caller: Caller) => string {
  // Splitting leaves the fixed texts at the even places and the names at the odd ones.
  const parts = template.split(placeholder).map((part, index): ((caller: Caller) => string) => {
    if (index % 2 === 0) return () => part;
    if (!isCallerValue(part)) {
      throw new ConfigurationError(`A {placeholder} in a header names a value of the caller. ${callerValueHint(part)}`);
    }
    const read = callerValue(part, tool);
    return (caller) => inHeader(read(caller));
  });
  return (caller) => parts.map((part) => part(caller)).join('');
}

/** Configured headers, by their names in lower case. */
export interface HeaderSet {
  readonly names: readonly string[];
  /** Those without a placeholder, for requests that no caller made. */
  readonly fixed: Readonly<Record<string, string>>;
  readonly render: (caller: Caller) => Record<string, string>;
}

export function headerSet(templates: Record<string, string>, tool: string, place: Place): HeaderSet {
  const entries = Object.entries(templates).flatMap(([header, template]) => {
    const render = place.at(header).attempt(() => headerTemplate(template, tool));
    return render ? [{ name: header.toLowerCase(), template, render }] : [];
  });
  const fixed = entries.filter(({ template }) => !template.match(placeholder));
  return {
    names: entries.map(({ name }) => name),
    fixed: Object.fromEntries(fixed.map(({ name, template }) => [name, template])),
    render: (caller) => Object.fromEntries(entries.map(({ name, render }) => [name, render(caller)])),
  };
}
