import type { Principal } from '../access/principal.js';
import { unfilteredBases } from '../agents/knowledge.js';
import { tenantPattern } from '../config/access-schema.js';
import { GatewayError } from '../core/errors.js';
import { noUsage } from '../core/usage.js';
import type { AgentGateway } from '../gateway.js';
import {
  type Found,
  type KnowledgeService,
  memoryBase,
  noBase,
  type Place,
  type Question,
} from '../knowledge/service.js';
import type { Exchange } from './http/exchange.js';

interface Admission {
  readonly service: KnowledgeService;
  readonly place: Place;
}

const principalOf = (exchange: Exchange): Principal => exchange.principal as Principal;

function tenantOf(exchange: Exchange): string {
  const { tenant, any_tenant: anyTenant } = principalOf(exchange);
  const named = exchange.idHeader('X-Tenant-Id') ?? tenant;
  if (named === tenant || (anyTenant && tenantPattern.test(named))) return named;
  throw new GatewayError('forbidden', 'X-Tenant-Id can name another tenant only with a key that has any_tenant.');
}

/** Which bases a request may reach, beyond its role. The service itself knows who owns a shared one. */
export class KnowledgeAccess {
  constructor(private readonly gateway: AgentGateway) {}

  asker(exchange: Exchange, named?: string): Omit<Place, 'base'> & { signal: AbortSignal } {
    const left = new AbortController();
    exchange.whenClosed(() => exchange.outgoing.writableFinished || left.abort());
    const { userId } = exchange.viewer(named);
    return { tenant: tenantOf(exchange), userId, trace: exchange.trace, signal: left.signal };
  }

  /** An end user, and a key for some agents, read only what their agents would read for them. */
  mayRead(exchange: Exchange, base: string): boolean {
    const { agents, userId, roles, any_tenant: anyTenant } = principalOf(exchange);
    const admin = roles.includes('admin');
    // Only a gateway whose retrieval service this is. Everyone else has the routes of a user's data.
    if (base === memoryBase) return admin && !agents && userId === undefined && anyTenant === true;
    if (!agents && (admin || userId === undefined)) return true;
    return unfilteredBases(this.gateway.agents.supplies.drafts, agents).has(base);
  }

  async read(exchange: Exchange, base: string, named?: string): Promise<Admission> {
    const { knowledge } = this.gateway;
    const place = { ...this.asker(exchange, named), base };
    if (!this.mayRead(exchange, base) || !knowledge.needed) throw noBase();
    knowledge.base(base);
    return { service: await knowledge.service(), place };
  }

  /** Other agents may read the same base, so a key for some agents changes none. */
  async change(exchange: Exchange, base: string, named?: string): Promise<Admission> {
    const admission = await this.read(exchange, base, named);
    if (!principalOf(exchange).agents) return admission;
    throw new GatewayError('forbidden', 'Credentials that are limited to some agents cannot change knowledge.');
  }

  /** In one of the gateway's bases, or with a retriever of the user's own. */
  async search(exchange: Exchange, base: string, named: string | undefined, question: Question): Promise<Found> {
    const own = this.gateway.agents.supplies.library.retrievers.get(base);
    if (!own || !this.mayRead(exchange, base)) {
      const { service, place } = await this.read(exchange, base, named);
      const { knowledge, quotas } = this.gateway;
      // A service of its own leaves the counting to the gateways that ask it.
      if (knowledge.settings.role === 'knowledge') return service.search(place, question);
      const { embedding, rerank } = knowledge.base(base);
      if (embedding ?? rerank ?? knowledge.settings.knowledge.kind === 'remote') await quotas.check(place);
      const found = await service.search(place, question);
      quotas.spend(place, found.usage);
      return found;
    }
    const { tenant, userId, signal } = this.asker(exchange, named);
    const { query, topK, filter, image } = question;
    const passages = await own.search({ query, topK, filter, tenant, userId, signal });
    const best = image ? passages.find((passage) => passage.image) : undefined;
    return {
      passages: passages.map((one) => (one === best ? one : { ...one, image: undefined })),
      degraded: false,
      usage: noUsage,
    };
  }
}
