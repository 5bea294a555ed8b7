import { Controller, Get, UseFilters } from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import { Registry } from 'prom-client';
import { requireRole } from '../access/principal.js';
import { AgentGateway } from '../gateway.js';
import { ErrorFilter } from './http/error.filter.js';
import { Exchange, Http } from './http/exchange.js';
import { SendsItsOwnReply } from './routes.js';

@Controller()
@ApiExcludeController()
@UseFilters(ErrorFilter)
export class MetricsController {
  constructor(private readonly gateway: AgentGateway) {}

  @Get('metrics')
  @SendsItsOwnReply
  async read(@Http() { incoming, reply }: Exchange): Promise<void> {
    const { metrics, credentials, settings } = this.gateway;
    if (!settings.file.metrics.public) requireRole(await credentials.ofRequest(incoming), ['metrics', 'admin']);
    reply
      .header('content-type', Registry.PROMETHEUS_CONTENT_TYPE)
      .send(await metrics.read(await this.gateway.vitals()));
  }
}
