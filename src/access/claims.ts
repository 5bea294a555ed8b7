import { type JwtSettings, roles, tenantPattern } from '../config/access-schema.js';
import { GatewayError } from '../core/errors.js';
import { isObject } from '../core/json.js';
import type { Principal } from './principal.js';

const userPattern = /^\P{Cs}{1,256}$/u;

/** Whom a verified token stands for. */
export function principalOf(claims: unknown, settings: JwtSettings): Principal {
  const { user, tenant = 'tenant', roles: rolesPath } = settings.claims;
  const listed = claimAt(claims, rolesPath);
  const held: unknown[] = typeof listed === 'string' ? listed.split(/[\s,]+/) : Array.isArray(listed) ? listed : [];
  return {
    userId: idAt(claims, user, userPattern, 'auth.jwt.claims.user'),
    tenant: settings.tenant ?? idAt(claims, tenant, tenantPattern, 'auth.jwt.claims.tenant, or set auth.jwt.tenant'),
    roles: roles.filter((role) => settings.roles[role].some((name) => held.includes(name))),
    agents: settings.agents,
    credential: 'jwt',
    selfApproval: settings.self_approval,
  };
}

function idAt(claims: unknown, path: string, pattern: RegExp, setting: string): string {
  const found = claimAt(claims, path);
  // Keycloak's organization and attribute mappers give a list.
  const value: unknown = Array.isArray(found) && found.length === 1 ? found[0] : found;
  const id = typeof value === 'bigint' || Number.isSafeInteger(value) ? String(value) : value;
  if (typeof id === 'string' && pattern.test(id)) return id;
  const problem = found === undefined ? `it has no ${path} claim` : `its ${path} claim is not one id`;
  throw new GatewayError('unauthorized', `The JWT is refused: ${problem}. Name the right one in ${setting}.`);
}

/** A dot leads into an object, or is part of a name such as `https://example.com/roles`. */
function claimAt(claims: unknown, path: string): unknown {
  if (!isObject(claims)) return undefined;
  if (Object.hasOwn(claims, path)) return claims[path];
  const parents = Object.keys(claims).filter((name) => path.startsWith(`${name}.`));
  return parents.map((name) => claimAt(claims[name], path.slice(name.length + 1))).find((value) => value !== undefined);
}
