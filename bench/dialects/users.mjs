// Sessions of 256 users, who are named by a header, or by a JWT about as long as Keycloak's.
import { createHmac } from 'node:crypto';

export const jwtSecret = 'the secret of the benchmark, and of nothing else';

const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');

function tokenOf(user) {
  const claims = { iss: 'bench', aud: 'gateway', sub: user, tenant: 'acme', roles: ['invoke'], exp: 4e9 };
  const signed = `${encode({ alg: 'HS256' })}.${encode({ ...claims, rest: 'x'.repeat(500) })}`;
  return `${signed}.${createHmac('sha256', jwtSecret).update(signed).digest('base64url')}`;
}

const users = Array.from({ length: 256 }, (_, number) => `user-${number}`);

export function asUsers(headersOf) {
  const headers = users.map(headersOf);
  return (sessionId, content, stream) => ({
    path: stream ? '/agent/stream' : '/agent/query',
    body: { session_id: sessionId, content },
    headers: headers[parseInt(sessionId.slice(0, 2), 16)],
  });
}

export const withToken = (user) => ({ authorization: `Bearer ${tokenOf(user)}` });

export default asUsers((user) => ({ 'x-user-id': user }));
