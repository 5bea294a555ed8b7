import { Get } from '@nestjs/common';
import { AgentGateway } from '../gateway.js';
import { envelopes } from './dto/envelopes.js';
import type { HealthDto } from './dto/replies.js';
import { OpenController, Replies } from './routes.js';

@OpenController('Health')
export class HealthController {
  constructor(private readonly gateway: AgentGateway) {}

  @Get('health/live')
  @Replies('The process answers', envelopes.health)
  live(): HealthDto {
    return { status: 'ok' };
  }

  @Get('health/ready')
  @Replies('The store is reachable, and the process is not shutting down', envelopes.health)
  async ready(): Promise<HealthDto> {
    await this.gateway.checkReady();
    return { status: 'ok' };
  }
}
