import { Get } from '@nestjs/common';
import type { AuditEvent } from '../access/audit.js';
import { AgentGateway } from '../gateway.js';
import type { Page } from '../runs/views/paging.js';
import { AuditQueryDto } from './dto/audit.js';
import { envelopes } from './dto/envelopes.js';
import { Roles } from './http/access.guard.js';
import { Exchange, Http } from './http/exchange.js';
import { ValidQuery } from './http/validation.pipe.js';
import { GuardedController, Replies } from './routes.js';

@GuardedController('Audit')
export class AuditController {
  constructor(private readonly gateway: AgentGateway) {}

  @Get('audit')
  @Roles('admin')
  @Replies("List the tenant's writes, approvals and admin actions, newest first", envelopes.audit)
  listAuditEvents(
    @Http() exchange: Exchange,
    @ValidQuery(AuditQueryDto) query: AuditQueryDto,
  ): Promise<Page<AuditEvent>> {
    return this.gateway.reader.audit(exchange.overseer(), query, query);
  }
}
