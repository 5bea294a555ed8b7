import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import { ConfigurationError } from '../../core/errors.js';

const globalUnicast = ipaddr.IPv6.parseCIDR('2000::/3');
// Azure answers for the virtual machine's host at this address, which is in no reserved range.
const azureHost = '168.63.129.16';

/** Takes an address as a URL parser or a resolver spells it. Any other spelling is not public. */
export function isPublicAddress(text: string): boolean {
  if (!isIP(text) || !ipaddr.isValid(text)) return false;
  const address = ipaddr.parse(text);
  if (address instanceof ipaddr.IPv4) return address.range() === 'unicast' && text !== azureHost;
  // An IPv6-only network reaches the IPv4 internet through NAT64, so the address inside decides.
  if (address.match(ipaddr.IPv6.parseCIDR('64:ff9b::/96')))
    return isPublicAddress(address.toByteArray().slice(12).join('.'));
  return address.range() === 'unicast' && address.match(globalUnicast);
}

const bare = (hostname: string): string => hostname.replace(/^\[|\]$|\.$/g, '');

function parseEntry(entry: string): { wildcard: boolean; host: string; port?: number } {
  const spelled = isIP(entry) === 6 ? `[${entry}]` : entry;
  const [, wildcard, host = '', port] = /^(\*\.)?(\[.+\]|[^\s:/*@?#\\]+)(?::(\d+))?$/.exec(spelled) ?? [];
  const url = URL.parse(`http://${host}`);
  if (url) return { wildcard: Boolean(wildcard), host: bare(url.hostname), port: port ? Number(port) : undefined };
  throw new ConfigurationError(`media.allowed_hosts: "${entry}" is not a host. Write host, host:port or *.domain`);
}

export function allowList(entries: readonly string[]): (hostname: string, port: number) => boolean {
  const allowed = entries.map(parseEntry);
  return (hostname, port) =>
    allowed.some(
      (entry) =>
        (entry.port ?? port) === port &&
        (entry.wildcard ? bare(hostname).endsWith(`.${entry.host}`) : bare(hostname) === entry.host),
    );
}
