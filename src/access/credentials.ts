import { hash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { isLoopback, type Settings } from '../config/settings.js';
import { GatewayError } from '../core/errors.js';
import type { Authenticate, Principal } from './principal.js';

const owner: Principal = { tenant: 'default' };

export function authenticator({ apiKey, allowedHosts }: Settings): Authenticate {
  return apiKey ? byKey(apiKey) : localOnly(allowedHosts);
}

function byKey(apiKey: string): Authenticate {
  // Digests are compared, so the time that a comparison takes says nothing about the key.
  const expected = hash('sha256', apiKey);
  return ({ headers }) => {
    const [, token] = /^bearer +(.+)$/i.exec(headers.authorization ?? '') ?? [];
    if (!token) throw new GatewayError('unauthorized', 'Send the API key in the header Authorization: Bearer <key>.');
    if (hash('sha256', token) !== expected) throw new GatewayError('unauthorized', 'The API key is not valid.');
    return owner;
  };
}

/** Without credentials, only this machine's programs may call, and of its web pages only the gateway's own. */
function localOnly(allowedHosts: readonly string[]): Authenticate {
  const isLocalName = (name: string): boolean =>
    name === '127.0.0.1' || allowedHosts.includes(name) || isLoopback(name.replace(/^\[|\]$/g, ''));
  const refuse = (what: string): GatewayError =>
    new GatewayError('forbidden', `Without credentials the gateway refuses ${what}. Set GATEWAY_API_KEY.`);

  return ({ headers, socket: { remoteAddress = '' } }: IncomingMessage) => {
    const host = headers.host?.toLowerCase() ?? 'localhost';
    if (remoteAddress !== '127.0.0.1' && !isLoopback(remoteAddress)) throw refuse('other machines');
    if (!isLocalName(host.replace(/:\d+$/, ''))) throw refuse('a host name that is not in ALLOWED_HOSTS');
    const foreign = headers.origin !== undefined && headers.origin.toLowerCase().replace(/^https?:\/\//, '') !== host;
    if (foreign) throw refuse('web pages of another origin');
    return owner;
  };
}
