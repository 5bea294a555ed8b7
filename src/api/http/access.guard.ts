import { type CanActivate, type ExecutionContext, Injectable, SetMetadata } from '@nestjs/common';
import { requireRole, type Role } from '../../access/principal.js';
import { AgentGateway } from '../../gateway.js';
import { Exchange } from './exchange.js';

const rolesKey = Symbol('roles');

/** Who may call a guarded route: whoever has one of these roles. A route without this refuses everyone. */
export function Roles(...roles: Role[]): MethodDecorator {
  return SetMetadata(rolesKey, roles);
}

@Injectable()
export class AccessGuard implements CanActivate {
  constructor(private readonly gateway: AgentGateway) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const exchange = Exchange.in(context);
    const principal = await this.gateway.credentials.ofRequest(exchange.incoming);
    requireRole(principal, (Reflect.getOwnMetadata(rolesKey, context.getHandler()) as Role[] | undefined) ?? []);
    exchange.principal = principal;
    return true;
  }
}
