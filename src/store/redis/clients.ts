import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { Cluster, Redis, type RedisOptions } from 'ioredis';
import type { Address } from './address.js';

export type Client = Redis | Cluster;

export interface Target extends Address {
  readonly ca?: Buffer;
}

const connectTimeoutMs = 2000;
const retryDelay = (attempt: number): number => Math.min(attempt * 50, 500);

/** Refuses commands while it is not connected, and never sends one twice. */
export function createClient(target: Target): Client {
  const client = create(target);
  if (client instanceof Redis) {
    limitHandshake(client);
  } else {
    // Left to its first command, a node would refuse all others while it connects.
    const connectNodes = (): void => {
      if (client.status !== 'ready') return;
      for (const node of client.nodes('master')) if (node.status === 'wait') node.connect().catch(() => undefined);
    };
    client.on('+node', limitHandshake).on('ready', connectNodes).on('refresh', connectNodes);
  }
  return client;
}

/** The connections that take writes. */
export function primariesOf(client: Client): Redis[] {
  return client instanceof Redis ? [client] : client.nodes('master');
}

function create(target: Target): Client {
  const { topology, hosts, username, password, db } = target;
  const tls: ConnectionOptions | undefined = target.tls ? { ca: target.ca } : undefined;
  const options = {
    username,
    password,
    tls,
    protocol: 2,
    maintNotifications: 'disabled',
    disableClientInfo: true,
    connectTimeout: connectTimeoutMs,
    disconnectTimeout: 200,
    maxLoadingRetryTime: 250,
    autoResendUnfulfilledCommands: false,
    maxRetriesPerRequest: 0,
  } satisfies RedisOptions;

  if (topology === 'cluster') {
    return new Cluster([...hosts], {
      redisOptions: options,
      enableOfflineQueue: false,
      clusterRetryStrategy: retryDelay,
      // Certificates are made out to names, so the names must reach the TLS handshake.
      dnsLookup: (host, found) => found(null, host),
      // These two would send a command again.
      retryDelayOnFailover: 0,
      retryDelayOnClusterDown: 0,
      maxRedirections: 8,
    });
  }

  const direct = { ...options, db, enableOfflineQueue: false, retryStrategy: retryDelay };
  if (topology === 'single') {
    const [{ host, port }] = hosts;
    return new Redis({ ...direct, host, port, tls: tls && { ...tls, servername: isIP(host) ? undefined : host } });
  }
  return new Redis({
    ...direct,
    sentinels: [...hosts],
    name: target.name,
    sentinelUsername: target.sentinelUsername,
    sentinelPassword: target.sentinelPassword,
    sentinelTLS: tls,
    enableTLSForSentinelMode: target.tls,
    sentinelRetryStrategy: retryDelay,
    sentinelReconnectStrategy: () => 5000,
    sentinelCommandTimeout: 1000,
    failoverDetector: true,
  });
}

/** A frozen server accepts a connection and then says nothing, for which ioredis would wait without end. */
function limitHandshake(node: Redis): void {
  node.on('connect', () => {
    const { stream } = node;
    setTimeout(() => {
      if (node.stream === stream && node.status === 'connect') stream.destroy();
    }, connectTimeoutMs).unref();
  });
  // When the database is refused, ioredis would carry on in database 0.
  node.on('error', (error: Error & { command?: { name: string } }) => {
    if (error.command?.name === 'select') node.stream.destroy();
  });
}
