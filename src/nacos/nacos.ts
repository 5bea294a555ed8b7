import type { Server } from 'node:net';
import type { NacosSettings } from '../config/nacos-schema.js';
import type { Logger } from '../core/logger.js';
import { NacosClient } from './client.js';
import { Registration } from './registration.js';
import { Service } from './service.js';

/** The gateway's dealings with Nacos. They outlive a reload, so one during an outage loses no list. */
export class Nacos {
  readonly services = new Map<string, Service>();
  private readonly client: NacosClient;
  private registration?: Registration;

  constructor(
    readonly settings: NacosSettings,
    private readonly logger: Logger,
  ) {
    this.client = new NacosClient(settings);
  }

  /** It is followed from the first time that it is asked for. */
  service(name: string): Service {
    const service = this.services.get(name) ?? new Service(name, this.client, this.settings.refresh, this.logger);
    this.services.set(name, service);
    return service;
  }

  /** Goes on in the background, whatever becomes of Nacos. */
  registerOnceListening(server?: Server): void {
    const { register } = this.settings;
    if (!register) return;
    server?.once('listening', () => {
      const bound = server.address();
      if (bound && typeof bound === 'object')
        this.registration = new Registration(register, bound, this.client, this.logger);
      else this.logger.warn({}, 'The gateway listens on no TCP port, so it does not register with Nacos');
    });
  }

  async deregister(): Promise<void> {
    const { registration } = this;
    this.registration = undefined;
    await registration?.end();
  }

  async close(): Promise<void> {
    await this.deregister();
    for (const { polling } of this.services.values()) polling.stop();
    await this.client.close();
  }
}
