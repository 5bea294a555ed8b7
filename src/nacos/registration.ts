import type { AddressInfo } from 'node:net';
import type { RegistrationSettings } from '../config/nacos-schema.js';
import type { Logger } from '../core/logger.js';
import { outageLog, Routine } from '../resilience/routine.js';
import { waitAtMost } from '../resilience/waiting.js';
import { reachableAddress } from './address.js';
import type { NacosClient } from './client.js';
import { type Fields, unknownInstanceCodes } from './server.js';

/** How long shutdown waits for Nacos. */
const goodbyeMs = 2000;
const outage = {
  failing: 'The gateway cannot register with Nacos, and keeps trying',
  recovered: 'Nacos takes heartbeats again',
};

/** Keeps this gateway in Nacos as an ephemeral instance, which Nacos drops by itself after a crash. */
export class Registration {
  private readonly heartbeats: Routine;
  private instance?: Fields;
  private registered = false;

  constructor(
    private readonly settings: RegistrationSettings,
    private readonly bound: AddressInfo,
    private readonly client: NacosClient,
    private readonly logger: Logger,
  ) {
    const { service, heartbeat: everyMs } = settings;
    const afterRound = outageLog(logger, { service }, outage);
    this.heartbeats = new Routine({ everyMs, work: () => this.beat(), afterRound }).start();
  }

  async end(): Promise<void> {
    this.heartbeats.stop();
    try {
      if (!(await waitAtMost(goodbyeMs, this.deregister()))) throw new Error('It did not answer in time');
    } catch (error) {
      const reason = (error as Error).message;
      this.logger.warn({ reason }, 'The gateway could not deregister, so Nacos drops it within 30s');
    }
  }

  private async beat(): Promise<void> {
    const { service, weight, metadata } = this.settings;
    const instance = (this.instance ??= await this.describe());
    if (this.registered) {
      const { code } = await this.client.call('beat', { ...instance, heartBeat: 'true' });
      if (!unknownInstanceCodes.includes(code)) return;
    }
    await this.client.call('register', { ...instance, weight: String(weight), metadata: JSON.stringify(metadata) });
    this.registered = true;
    this.logger.info({ service, ip: instance.ip, port: instance.port }, 'Registered with Nacos');
  }

  private async describe(): Promise<Fields> {
    const { service, cluster, ip, port = this.bound.port } = this.settings;
    const servers = this.client.servers.map(({ url }) => url);
    const address = ip ?? (await reachableAddress(this.bound.address, servers));
    return { serviceName: service, clusterName: cluster, ip: address, port: String(port), ephemeral: 'true' };
  }

  /** A registration that is under way would otherwise land afterwards. */
  private async deregister(): Promise<true> {
    await this.heartbeats.round;
    if (this.instance) await this.client.call('deregister', this.instance);
    return true;
  }
}
