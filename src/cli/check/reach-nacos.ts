import type { NacosSettings } from '../../config/nacos-schema.js';
import { NacosClient } from '../../nacos/client.js';
import type { Nacos } from '../../nacos/nacos.js';
import type { Service } from '../../nacos/service.js';
import { counted, type Finding } from './report.js';

/** Each address by itself, since the others would cover for it. */
async function reachServer(url: string, settings: NacosSettings): Promise<Finding> {
  const client = new NacosClient({ ...settings, servers: [url] });
  const subject = `Nacos at ${new URL(url).host}`;
  try {
    await client.instances(settings.register?.service ?? 'agent-gateway');
    return { verdict: 'ok', subject, detail: `answered with the ${client.servers[0]?.api} API` };
  } catch (error) {
    return { verdict: 'FAIL', subject, detail: (error as Error).message };
  } finally {
    await client.close();
  }
}

async function serviceFinding(service: Service): Promise<Finding> {
  await service.polling.round;
  const detail = service.polling.reason ?? counted(service.size, 'healthy instance');
  return { verdict: service.size ? 'ok' : 'FAIL', subject: `nacos://${service.name}`, detail };
}

/** Only reads: a check registers nothing. */
export function reachNacos({ settings, services }: Nacos): Promise<Finding[]> {
  const servers = settings.servers.map((url) => reachServer(url, settings));
  return Promise.all([...servers, ...[...services.values()].map(serviceFinding)]);
}
