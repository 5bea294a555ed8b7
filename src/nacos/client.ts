import { Agent } from 'undici';
import type { NacosSettings } from '../config/nacos-schema.js';
import { isObject } from '../core/json.js';
import { type Action, type Fields, NacosError, NacosServer, type Reply } from './server.js';

export interface Instance {
  readonly origin: string;
  readonly weight: number;
}

const maxReplyBytes = 16 * 1024 * 1024;

/** None for an instance that is to get no calls. `secure` is how Spring Cloud marks one that serves TLS. */
function usable({ ip, port, weight = 1, healthy, enabled, metadata }: Reply): Instance[] {
  if (healthy !== true || enabled === false || !(Number(weight) > 0) || typeof ip !== 'string') return [];
  const scheme = isObject(metadata) && metadata.secure === 'true' ? 'https' : 'http';
  const address = `${scheme}://${/^[^[]*:/.test(ip) ? `[${ip}]` : ip}:${Number(port)}`;
  return URL.canParse(address) ? [{ origin: new URL(address).origin, weight: Number(weight) }] : [];
}

/** The naming API of a Nacos cluster, in the configured namespace and group. */
export class NacosClient {
  readonly servers: readonly NacosServer[];
  private readonly dispatcher = new Agent({ maxResponseSize: maxReplyBytes });
  private preferred = 0;

  constructor(private readonly settings: NacosSettings) {
    this.servers = settings.servers.map((url) => new NacosServer(url, settings, this.dispatcher));
  }

  /** Asks the server that answered last, and then the others. Every action is safe to repeat. */
  async call(action: Action, fields: Fields): Promise<Reply> {
    const { group, namespace = 'public' } = this.settings;
    const reasons: string[] = [];
    for (const server of [...this.servers.slice(this.preferred), ...this.servers.slice(0, this.preferred)]) {
      try {
        const reply = await server.call(action, { ...fields, groupName: group, namespaceId: namespace });
        this.preferred = this.servers.indexOf(server);
        return reply;
      } catch (error) {
        reasons.push((error as Error).message);
      }
    }
    throw new NacosError(reasons.sort().join('; '));
  }

  async instances(serviceName: string): Promise<Instance[]> {
    const { data, hosts = data } = await this.call('list', { serviceName });
    if (!Array.isArray(hosts)) throw new NacosError('Nacos answered with no list of instances');
    return hosts.filter(isObject).flatMap(usable);
  }

  close(): Promise<void> {
    return this.dispatcher.destroy();
  }
}
