import { isObject, stringifyJson } from '../../core/json.js';
import { isTimeZone } from './clock.js';

export const maxIdLength = 256;
const maxMetadataBytes = 16 * 1024;
const maxSchemaBytes = 64 * 1024;
export const maxDepth = 32;

/** Says what is wrong with a value, if anything, in words that follow the name of its field. */
export type Rule = (value: unknown) => string | undefined;

function isId(value: unknown): boolean {
  if (typeof value !== 'string' || value === '' || !value.isWellFormed()) return false;
  return value.length <= maxIdLength || (value.length <= 2 * maxIdLength && Array.from(value).length <= maxIdLength);
}

export const idRule: Rule = (value) => (isId(value) ? undefined : `must be text of 1 to ${maxIdLength} characters`);

export const contentRule: Rule = (value) =>
  typeof value === 'string' && /\S/.test(value) ? undefined : 'must be text, and not blank';

export const timeZoneRule: Rule = (value) =>
  typeof value === 'string' && isTimeZone(value) ? undefined : 'must be an IANA name such as Asia/Shanghai';

function dataProblem(value: unknown, depth: number, exact: boolean): string | undefined {
  // A host application's own body parser has already rounded such a number.
  if (exact && typeof value === 'number' && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER)) {
    return 'holds a number that cannot be kept exactly; send it as text';
  }
  if (typeof value !== 'object' || value === null) return undefined;
  if (depth > maxDepth) return `is nested more than ${maxDepth} levels deep`;
  for (const item of Object.values(value)) {
    const problem = dataProblem(item, depth + 1, exact);
    if (problem) return problem;
  }
  return undefined;
}

function dataRule(maxBytes: number, exact: boolean): Rule {
  return (value) => {
    if (!isObject(value)) return 'must be a JSON object';
    const problem = dataProblem(value, 1, exact);
    return (
      problem ?? (Buffer.byteLength(stringifyJson(value)) > maxBytes ? `is larger than ${maxBytes} bytes` : undefined)
    );
  };
}

export const depthRule: Rule = (value) => dataProblem(value, 1, false);
export const metadataRule = dataRule(maxMetadataBytes, true);
export const schemaRule = dataRule(maxSchemaBytes, false);
