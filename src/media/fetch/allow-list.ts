import { isIP } from 'node:net';
import { ConfigurationError } from '../../core/errors.js';

export const hostHint = 'Write host, host:port or *.domain, without a scheme or path';

const bare = (hostname: string): string => hostname.replace(/^\[|\]$|\.$/g, '');

/** One entry of `media.allowed_hosts`, or `undefined` when it is not a host. */
export function parseHost(entry: string): { wildcard: boolean; host: string; port?: number } | undefined {
  const spelled = isIP(entry) === 6 ? `[${entry}]` : entry;
  const [, wildcard, host = '', port] = /^(\*\.)?(\[.+\]|[^\s:/*@?#\\,;]+)(?::(\d+))?$/.exec(spelled) ?? [];
  const url = URL.parse(`http://${host}:${port ?? ''}`);
  if (!url) return undefined;
  return { wildcard: Boolean(wildcard), host: bare(url.hostname), port: port ? Number(port) : undefined };
}

export function allowList(entries: readonly string[]): (hostname: string, port: number) => boolean {
  const allowed = entries.map((entry) => {
    const parsed = parseHost(entry);
    if (!parsed) throw new ConfigurationError(`media.allowed_hosts: "${entry}" is not a host. ${hostHint}`);
    return parsed;
  });
  return (hostname, port) =>
    allowed.some(
      (entry) =>
        (entry.port ?? port) === port &&
        (entry.wildcard ? bare(hostname).endsWith(`.${entry.host}`) : bare(hostname) === entry.host),
    );
}
