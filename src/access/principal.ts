import type { IncomingMessage } from 'node:http';
import type { Role } from '../config/access-schema.js';
import { GatewayError } from '../core/errors.js';

export type { Role };

/** Whom a request's credentials stand for. */
export interface Principal {
  readonly tenant: string;
  /** Set when the credentials fix the user. Without it, the caller is a trusted backend that names one. */
  readonly userId?: string;
  readonly roles: readonly Role[];
  /** The agents that it may ask and read about. Absent: all. */
  readonly agents?: readonly string[];
  /** Names the credentials in the audit trail. Never a secret. */
  readonly credential?: string;
  /** Lets a fixed user approve the calls of their own runs. */
  readonly selfApproval?: boolean;
  /** May name another tenant, on the routes of knowledge alone. */
  readonly any_tenant?: boolean;
}

/** Throws a `GatewayError` to refuse the request. */
export type Authenticate = (request: IncomingMessage) => Principal | Promise<Principal>;

/** Who did something, for the audit trail. */
export interface Actor {
  readonly credential?: string;
  readonly userId?: string;
}

/** Whose sessions a request may see: one user's, or without a user, the whole tenant's. */
export interface Viewer {
  readonly tenant: string;
  readonly userId?: string;
  /** Absent: all. */
  readonly agents?: readonly string[];
  readonly actor?: Actor;
  /** Evaluations and re-runs are for admins, whichever user they stand in for. */
  readonly noRehearsals?: boolean;
  /** The user whose calls this viewer may deny, but not approve. */
  readonly cannotApproveFor?: string;
}

/** Any one of `allowed` will do, so an empty list refuses everyone. No role includes another. */
export function requireRole({ roles, credential }: Principal, allowed: readonly Role[]): void {
  if (allowed.some((role) => roles.includes(role))) return;
  if (allowed.length === 0) throw new GatewayError('forbidden', 'This route declares no role, so nobody may call it.');
  const held = roles.join(', ') || 'none';
  const hint = roles.length === 0 && credential === 'jwt' ? ' Check auth.jwt.claims.roles and auth.jwt.roles.' : '';
  throw new GatewayError(
    'forbidden',
    `This needs the role ${allowed.join(' or ')}. These credentials have: ${held}.${hint}`,
  );
}

/** The user that a request names, in its body or in its header. */
export function namedUser(inBody?: string, inHeader?: string): string | undefined {
  if (inBody === undefined || inHeader === undefined || inBody === inHeader) return inBody ?? inHeader;
  throw new GatewayError('invalid_request', 'user_id and X-User-Id name different users. Send one of them.');
}

/** Acts for the user that the credentials fix or that the request names. Spread it into a query. */
export function viewerOf({ tenant, userId: fixed, agents, credential, roles }: Principal, named?: string): Viewer {
  const userId = named ?? fixed;
  if (fixed !== undefined && userId !== fixed) {
    throw new GatewayError('forbidden', 'These credentials belong to one user, and cannot name another.');
  }
  return { tenant, userId, agents, actor: { credential, userId }, noRehearsals: !roles.includes('admin') };
}

/** Sees the whole tenant, as an approver or an auditor does. The user is only the one who acts. */
export function overseerOf(principal: Principal, named?: string): Viewer {
  const cannotApproveFor = principal.selfApproval ? undefined : principal.userId;
  return { ...viewerOf(principal, named), userId: undefined, cannotApproveFor };
}

export function mayUse({ agents }: Pick<Viewer, 'agents'>, agent: string): boolean {
  return agents?.includes(agent) ?? true;
}
