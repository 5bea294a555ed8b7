import { type CanActivate, type ExecutionContext, Injectable } from '@nestjs/common';
import { AgentGateway } from '../../gateway.js';
import { Exchange } from './exchange.js';

@Injectable()
export class AccessGuard implements CanActivate {
  constructor(private readonly gateway: AgentGateway) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const exchange = Exchange.in(context);
    exchange.principal = await this.gateway.authenticate(exchange.incoming);
    return true;
  }
}
