import { createRemoteJWKSet, errors, jwtVerify, type JWTVerifyGetKey } from 'jose';
import { LRUCache } from 'lru-cache';
import type { JwtSettings } from '../config/access-schema.js';
import { GatewayError } from '../core/errors.js';
import { parseJson } from '../core/json.js';
import { principalOf } from './claims.js';
import type { Principal } from './principal.js';

export type VerifyJwt = (token: string, digest: string) => Principal | Promise<Principal>;

const clockToleranceSeconds = 30;
const maxRemembered = 10_000;
const jwksTimes = { timeoutDuration: 3000, cooldownDuration: 5000, cacheMaxAge: 600_000 };

// Never both kinds, or a published key could serve as a shared secret.
const secretAlgorithms = ['HS256', 'HS384', 'HS512'];
const keyPairAlgorithms = 'RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA Ed25519'.split(' ');

const claimProblems: Readonly<Record<string, string>> = {
  iss: 'its issuer (iss) is not auth.jwt.issuer',
  aud: 'its audience (aud) does not include auth.jwt.audience',
  nbf: 'it is not valid yet (nbf). Check the clocks',
};

export function jwtVerifier(settings: JwtSettings): VerifyJwt {
  const { jwks_url: url, secret = '', issuer, audience } = settings;
  const keys: JWTVerifyGetKey = url ? publishedKeys(url) : () => Buffer.from(secret);
  const algorithms = url ? keyPairAlgorithms : secretAlgorithms;
  const options = { issuer, audience, algorithms, requiredClaims: ['exp'], clockTolerance: clockToleranceSeconds };
  const verified = new LRUCache<string, { principal: Principal; until: number }>({ max: maxRemembered });

  async function verify(token: string, digest: string): Promise<Principal> {
    const { payload } = await jwtVerify(token, keys, options).catch((error: unknown) => {
      if (error instanceof GatewayError) throw error;
      throw new GatewayError('unauthorized', `The JWT is refused: ${problemOf(error, algorithms)}.`);
    });
    // Read again, since jose rounds a long numeric user id, which could make two users one.
    const claims = parseJson(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString());
    const principal = principalOf(claims, settings);
    verified.set(digest, { principal, until: (payload.exp ?? 0) * 1000 });
    return principal;
  }

  return (token, digest) => {
    const known = verified.get(digest);
    return known && Date.now() < known.until ? known.principal : verify(token, digest);
  };
}

/** Keys that cannot be fetched say nothing about the token, and its holder should not be sent to log in again. */
function publishedKeys(url: string): JWTVerifyGetKey {
  const keys = createRemoteJWKSet(new URL(url), jwksTimes);
  return (header, token) =>
    keys(header, token).catch((cause: unknown) => {
      if (cause instanceof errors.JWKSNoMatchingKey || cause instanceof errors.JWKSMultipleMatchingKeys) throw cause;
      const message = 'The JWT cannot be checked now, because auth.jwt.jwks_url gave no keys. Try again shortly.';
      throw new GatewayError('auth_unavailable', message, { cause, retryAfterMs: 2000 });
    });
}

function problemOf(error: unknown, algorithms: readonly string[]): string {
  if (error instanceof errors.JWTExpired) return 'it has expired. Get a new one';
  if (error instanceof errors.JWTClaimValidationFailed) {
    if (error.reason === 'missing') return `it has no ${error.claim} claim`;
    return claimProblems[error.claim] ?? `its ${error.claim} claim is not valid`;
  }
  if (error instanceof errors.JOSEAlgNotAllowed) return `its algorithm is not one of ${algorithms.join(', ')}`;
  if (error instanceof errors.JWSSignatureVerificationFailed) return 'its signature does not match';
  if (error instanceof errors.JWKSNoMatchingKey) return 'no key at auth.jwt.jwks_url matches its kid and algorithm';
  if (error instanceof errors.JWKSMultipleMatchingKeys)
    return 'several keys at auth.jwt.jwks_url fit it. Give it a kid';
  return error instanceof errors.JOSEError ? 'it is malformed' : 'its key is unfit, such as RSA under 2048 bits';
}
