import type { Redis } from 'ioredis';

/** The fields of INFO, or none from a server that refuses it. Hosted servers often refuse CONFIG, but seldom this. */
export async function readInfo(node: Redis, section = 'default'): Promise<Map<string, string>> {
  const info = await node.info(section).catch((error: unknown) => {
    if (/^(NOPERM|ERR unknown command)/.test((error as Error).message)) return '';
    throw error;
  });
  return new Map(Array.from(info.matchAll(/^(\w+):(.*)$/gm), ([, name = '', value = '']) => [name, value]));
}

/** What the operator should know about a server's settings. */
export function warningsAbout(info: Map<string, string>, clustered: boolean): string[] {
  const policy = info.get('maxmemory_policy') ?? 'noeviction';
  return [
    info.size === 0 &&
      'Redis refuses INFO, so its settings and replicas are unknown. Allow INFO, or set REDIS_WAIT_REPLICAS.',
    info.get('aof_enabled') === '0' &&
      'Redis has no append-only file: its restart loses recent turns, and a retry can then repeat a write. ' +
        'Set appendonly yes.',
    policy !== 'noeviction' &&
      `Redis evicts keys when full (maxmemory-policy ${policy}): sessions can vanish, and a retry can then ` +
        'repeat a write. Set maxmemory-policy noeviction.',
    info.get('cluster_enabled') === '1' &&
      !clustered &&
      'This Redis is a node of a cluster, and will refuse most commands. Start REDIS_URL with redis+cluster://.',
  ].filter((warning) => warning !== false);
}
