import { suggest } from '../config/problems.js';
import { ConfigurationError, GatewayError } from '../core/errors.js';
import { isObject } from '../core/json.js';
import type { Caller } from '../core/tool.js';

/** Reads one value of the request. Throws a `GatewayError` when the request lacks it. */
export type CallerValue = (caller: Caller) => unknown;

/** The caller, in the words of the API. */
export function callerFields({ userId, sessionId, tenant, timeZone, metadata }: Caller): Record<string, unknown> {
  return { user_id: userId, session_id: sessionId, tenant, time_zone: timeZone, metadata: metadata ?? {} };
}

const sources = ['user_id', 'session_id', 'tenant', 'time_zone'];
export const callerFieldNames = [...sources, 'metadata'];

export function isCallerValue(source: string): boolean {
  return sources.includes(source) || /^metadata\.[^.]/.test(source);
}

export function callerValueHint(source: string): string {
  return suggest(source, [...sources, 'metadata.<key>']);
}

function member(value: unknown, key: string): unknown {
  return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

export function callerValue(source: string, tool: string): CallerValue {
  if (!isCallerValue(source)) throw new ConfigurationError(`Not a value of the caller. ${callerValueHint(source)}`);
  const keys = source.split('.');
  return (caller) => {
    const value = keys.reduce(member, callerFields(caller));
    if (value !== undefined && value !== null && value !== '') return value;
    throw new GatewayError('missing_caller_value', `The tool ${tool} needs ${source}. Send it with the request.`);
  };
}

/** What the spellings of one field share: a service may read `CustomerId` or `customer_id.x` as `customer_id`. */
export function stem(name: string): string {
  return name.replace(/[.[].*|[_-]/gs, '').toLowerCase();
}
