import type { Nacos } from '../../nacos/nacos.js';
import { type ObservedFailure, Outage } from '../failures.js';
import { nacosPrefix } from './address.js';
import { HttpClient, type HttpReply, type HttpRequest } from './http-client.js';

/** A machine that died stays listed for a while, and its silence must leave time for the next one. */
const connectTimeoutMs = 3000;

/** Sends a request for a nacos:// origin to an instance of that service, and to another only if nothing went out. */
export class DiscoveringClient extends HttpClient {
  private readonly instances = new HttpClient(connectTimeoutMs);

  constructor(private readonly nacos: Nacos) {
    super();
  }

  override async send(request: HttpRequest): Promise<HttpReply> {
    const { origin, signal, instance: required } = request;
    if (!origin.startsWith(nacosPrefix)) return super.send(request);
    const service = this.nacos.service(origin.slice(nacosPrefix.length));
    await service.ready(signal);
    const tried = new Set<string>();
    let failure: ObservedFailure | undefined;

    while (!signal.aborted) {
      const instance = service.pick((one) => one === (required ?? one) && !tried.has(one));
      if (!instance) break;
      try {
        return { ...(await this.instances.send({ ...request, origin: instance })), instance };
      } catch (error) {
        failure = error as ObservedFailure;
        if (failure.outcomeUnknown) break;
        tried.add(instance);
        service.avoid(instance);
      }
    }
    if (failure) throw failure;
    const cause = new Error(
      `${origin} has no instance: ${service.polling.reason ?? 'Nacos has listed no healthy one'}`,
    );
    throw new Outage('The service has no instance that takes calls, so nothing was sent.', { cause });
  }

  override async close(): Promise<void> {
    await Promise.all([super.close(), this.instances.close()]);
  }
}
