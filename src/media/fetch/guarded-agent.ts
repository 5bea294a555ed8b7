import { lookup } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import { Agent, buildConnector } from 'undici';
import { invalid } from '../processing/refusals.js';
import { isPublicAddress } from './addresses.js';
import { allowList } from './allow-list.js';

function notPublic(host: string): Error {
  return invalid(`${host} is not a public address. To fetch media from it, add it to media.allowed_hosts.`);
}

function notListed(host: string): Error {
  return invalid(`${host} is not in media.allowed_hosts, and media.public_hosts is off.`);
}

/** The socket connects to the very addresses that were checked, so a name cannot change its answer in between. */
export function publicOnly(resolve: typeof lookup): LookupFunction {
  return (hostname, options, callback) => {
    resolve(hostname, { ...options, all: true }, (error, addresses) => {
      if (error) return callback(error, []);
      const [first] = addresses;
      if (!first || !addresses.every(({ address }) => isPublicAddress(address))) callback(notPublic(hostname), []);
      else if (options.all) callback(null, addresses);
      else callback(null, first.address, first.family);
    });
  };
}

/** Connects only to allow-listed hosts and, if they are on, to public addresses. */
export function guardedAgent(allowedHosts: readonly string[], publicHosts: boolean, timeout: number): Agent {
  const isAllowed = allowList(allowedHosts);
  const connectAnywhere = buildConnector({ timeout });
  const connectToPublic = buildConnector({ timeout, lookup: publicOnly(lookup) });
  return new Agent({
    connect(options, callback) {
      const { hostname, port, protocol } = options;
      if (isAllowed(hostname, Number(port || (protocol === 'https:' ? 443 : 80)))) connectAnywhere(options, callback);
      else if (!publicHosts) queueMicrotask(() => callback(notListed(hostname), null));
      // A literal address is never looked up.
      else if (isIP(hostname) && !isPublicAddress(hostname)) queueMicrotask(() => callback(notPublic(hostname), null));
      else connectToPublic(options, callback);
    },
  });
}
