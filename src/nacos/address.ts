import { createSocket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { networkInterfaces } from 'node:os';
import { isLoopback } from '../config/settings.js';

const hostOf = (url: string): string => new URL(url).hostname.replace(/^\[|\]$/g, '');

/** The address from which this machine would reach the host. Connecting a UDP socket sends nothing. */
async function sourceTowards(host: string, family: 0 | 4): Promise<string> {
  const target = await lookup(host, { family });
  const socket = createSocket(target.family === 6 ? 'udp6' : 'udp4');
  try {
    socket.connect(1, target.address);
    await once(socket, 'connect');
    return socket.address().address;
  } finally {
    socket.close();
  }
}

/** Where others can call a gateway that listens on `bound`. Of many interfaces, that is the one which leads to Nacos. */
export async function reachableAddress(bound: string, servers: readonly string[]): Promise<string> {
  const remote = servers.map(hostOf).filter((host) => !isLoopback(host));
  if (isLoopback(bound) && remote.length) {
    throw new Error('The gateway listens on loopback, where no other machine can call it. Set HOST, or nacos.register');
  }
  if (bound !== '0.0.0.0' && bound !== '::') return bound;
  const routed = await Promise.any(remote.map((host) => sourceTowards(host, bound === '::' ? 0 : 4))).catch(() => {
    if (remote.length) throw new Error(`There is no route to ${remote.join(' or ')}`);
  });
  if (routed && !isLoopback(routed)) return routed;
  const interfaces = Object.values(networkInterfaces()).flat();
  return interfaces.find((one) => one?.family === 'IPv4' && !one.internal)?.address ?? '127.0.0.1';
}
