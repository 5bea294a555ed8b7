import { RequestMalformedError } from '@a2a-js/sdk/errors';
import { requireRole, type Role } from '../../access/principal.js';
import type { Exchange } from '../../api/http/exchange.js';
import type { AgentGateway } from '../../gateway.js';

/** One request. */
export interface Call {
  readonly gateway: AgentGateway;
  readonly exchange: Exchange;
  /** The agent that its path names. */
  readonly agent?: string;
}

export function allow({ exchange }: Call, ...roles: Role[]): void {
  requireRole(exchange.principal ?? { tenant: '', roles: [] }, roles);
}

/** Reads a method's parameters with one of the SDK's codecs, which throw on a `null` where an object belongs. */
export function read<Request>(codec: { fromJSON(json: unknown): Request }, params: unknown): Request {
  try {
    return codec.fromJSON(params);
  } catch {
    throw new RequestMalformedError('The parameters do not have the shape of this method.');
  }
}

export function checkWhole(name: string, value: number | undefined, least: number, most: number): void {
  if (value === undefined || (Number.isInteger(value) && value >= least && value <= most)) return;
  throw new RequestMalformedError(`${name} must be a whole number from ${least} to ${most}.`);
}

export function checkHistoryLength(value: number | undefined): void {
  checkWhole('historyLength', value, 0, 2 ** 31 - 1);
}
