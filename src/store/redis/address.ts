import { ConfigurationError } from '../../core/errors.js';

export interface Host {
  readonly host: string;
  readonly port: number;
}

export interface Address {
  readonly topology: 'single' | 'sentinel' | 'cluster';
  readonly tls: boolean;
  readonly hosts: readonly [Host, ...Host[]];
  readonly username?: string;
  readonly password?: string;
  readonly db: number;
  /** The name under which the sentinels know the primary. */
  readonly name?: string;
  readonly sentinelUsername?: string;
  readonly sentinelPassword?: string;
}

// The standard URL parser takes only one host.
const urlPattern = /^redis(s)?(?:\+(sentinel|cluster))?:\/\/(?:([^/?#]*)@)?([^/?#]*)([^?#]*)(?:\?([^#]*))?$/i;
const hostPattern = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d+))?$/i;

const forms = {
  single: 'redis://[user:password@]host[:port][/db]',
  sentinel: 'redis+sentinel://[user:password@]host[:port],host[:port]/name[/db][?sentinel_password=...]',
  cluster: 'redis+cluster://[user:password@]host[:port],host[:port]',
};

/** Its errors quote nothing from the URL: in a malformed one, any part may be the password. */
export function parseAddress(url: string): Address {
  const match = urlPattern.exec(url.trim());
  const [, secure, variant, credentials = '', hostList = '', path = '', query = ''] = match ?? [];
  const topology = (variant?.toLowerCase() ?? 'single') as Address['topology'];
  const refuse = (problem: string): never => {
    throw new ConfigurationError(
      `REDIS_URL ${problem}. Write it as ${forms[topology]}, with rediss for TLS, ` +
        'and percent-encode any of % / ? # & in a password.',
    );
  };
  const decode = (part: string): string | undefined => {
    try {
      return decodeURIComponent(part) || undefined;
    } catch {
      return refuse('has a % that starts no escape');
    }
  };
  const parseHost = (part: string): Host => {
    const [, ipv6, name, digits] = hostPattern.exec(part.trim()) ?? [];
    const port = Number(digits ?? (topology === 'sentinel' ? 26379 : 6379));
    const host = ipv6 ?? name;
    return host && port > 0 && port < 65536 ? { host, port } : refuse('has a missing or malformed host or port');
  };

  if (!match) refuse('is not a redis://, redis+sentinel:// or redis+cluster:// URL');
  const hosts = hostList.split(',').map(parseHost) as [Host, ...Host[]];
  if (topology === 'single' && hosts.length > 1)
    refuse('has several hosts, which needs redis+sentinel or redis+cluster');

  const segments = path.split('/').filter(Boolean);
  const name = topology === 'sentinel' ? (decode(segments.shift() ?? '') ?? refuse('names no primary')) : undefined;
  const db = segments.join('/') || '0';
  if (!/^\d+$/.test(db)) refuse('has a database that is not a number');
  if (topology === 'cluster' && Number(db) !== 0) refuse('names a database, but a cluster has only one');

  const options = new Map(query ? query.split('&').map((pair) => splitAt('=', pair)) : []);
  const known = topology === 'sentinel' ? ['sentinel_username', 'sentinel_password'] : [];
  if ([...options.keys()].some((option) => !known.includes(option))) refuse('has an unknown option after the ?');

  const [username, password] = splitAt(':', credentials).map(decode);
  if (username && !credentials.includes(':')) refuse('has no colon before the @ (a password alone is :password@)');
  const [sentinelUsername, sentinelPassword] = known.map((option) => decode(options.get(option) ?? ''));
  return {
    topology,
    tls: !!secure,
    hosts,
    username,
    password,
    db: Number(db),
    name,
    sentinelUsername,
    sentinelPassword,
  };
}

function splitAt(separator: string, text: string): [string, string] {
  const [first = '', ...rest] = text.split(separator);
  return [first, rest.join(separator)];
}

/** Names the servers for a log line, without secrets. */
export function describe({ hosts }: Address): string {
  return `Redis at ${hosts.map(({ host, port }) => `${host}:${port}`).join(',')}`;
}
