import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';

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
