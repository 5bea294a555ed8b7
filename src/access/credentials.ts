import { hash } from 'node:crypto';
import { roles } from '../config/access-schema.js';
import { hasCredentials, isLoopback, type Settings } from '../config/settings.js';
import { GatewayError } from '../core/errors.js';
import type { VerifyJwt } from './jwt.js';
import type { Authenticate, Principal } from './principal.js';

export interface Credentials {
  /** Reads `Authorization: Bearer`. With no credentials configured, admits this machine's programs. */
  readonly ofRequest: Authenticate;
  /** An API key or a JWT that came by another way than HTTP. With no credentials configured, refuses all. */
  readonly ofToken: (token: string) => Principal | Promise<Principal>;
}

const owner: Principal = { tenant: 'default', roles };
const jwtShape = /^[\w-]+\.[\w-]+\.[\w-]*$/;

// Digests are compared, so the time that a look-up takes says nothing about a key.
const digestOf = (token: string): string => hash('sha256', token);

export function credentialsOf(settings: Settings): Credentials {
  const keys = keysOf(settings);
  const { jwt } = settings.file.auth;
  let verifier: Promise<VerifyJwt> | undefined;

  const ofToken: Credentials['ofToken'] = (token) => {
    const digest = digestOf(token);
    const principal = keys.get(digest);
    if (principal) return principal;
    if (jwt && jwtShape.test(token)) {
      verifier ??= import('./jwt.js').then(({ jwtVerifier }) => jwtVerifier(jwt));
      return verifier.then((verify) => verify(token, digest));
    }
    if (jwt) throw new GatewayError('unauthorized', 'The credentials are neither a valid API key nor a JWT.');
    const hint = jwtShape.test(token) ? ' It looks like a JWT, and auth.jwt is not configured.' : '';
    throw new GatewayError('unauthorized', `The API key is not valid.${hint}`);
  };
  const byBearer: Authenticate = ({ headers }) => {
    const [, token] = /^bearer +(.+)$/i.exec(headers.authorization ?? '') ?? [];
    if (token) return ofToken(token);
    throw new GatewayError('unauthorized', 'Send an API key or a JWT in the header Authorization: Bearer <key>.');
  };
  return { ofToken, ofRequest: hasCredentials(settings) ? byBearer : localOnly(settings.allowedHosts) };
}

function keysOf({ apiKey, file }: Settings): Map<string, Principal> {
  const keys = new Map<string, Principal>();
  for (const [index, { key, name = `auth.keys[${index}]`, ...grant }] of file.auth.keys.entries()) {
    keys.set(digestOf(key), { ...grant, credential: name });
  }
  return apiKey ? keys.set(digestOf(apiKey), { ...owner, credential: 'GATEWAY_API_KEY' }) : keys;
}

/** Without credentials, only this machine's programs may call, and of its web pages only the gateway's own. */
function localOnly(allowedHosts: readonly string[]): Authenticate {
  const local = { ...owner, credential: 'local' };
  const isLocalName = (name: string): boolean =>
    name === '127.0.0.1' || allowedHosts.includes(name) || isLoopback(name.replace(/^\[|\]$/g, ''));
  const refuse = (what: string): GatewayError =>
    new GatewayError('forbidden', `Without credentials the gateway refuses ${what}. Set GATEWAY_API_KEY.`);

  return ({ headers, socket: { remoteAddress = '' } }) => {
    const host = headers.host?.toLowerCase() ?? 'localhost';
    if (remoteAddress !== '127.0.0.1' && !isLoopback(remoteAddress)) throw refuse('other machines');
    if (!isLocalName(host.replace(/:\d+$/, ''))) throw refuse('a host name that is not in ALLOWED_HOSTS');
    const foreign = headers.origin !== undefined && headers.origin.toLowerCase().replace(/^https?:\/\//, '') !== host;
    if (foreign) throw refuse('web pages of another origin');
    return local;
  };
}
