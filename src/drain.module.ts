import { Module, type OnModuleDestroy } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { AgentGateway } from './gateway.js';

/** Lets runs finish before any of the application's modules closes what their tools use. */
@Module({})
export class DrainModule implements OnModuleDestroy {
  constructor(
    private readonly gateway: AgentGateway,
    modules: ModulesContainer,
  ) {
    // Nest destroys modules from the root outwards and global ones last, and has no hook that comes earlier.
    for (const module of modules.values()) if (module.metatype === DrainModule) module.distance = -1;
  }

  onModuleDestroy(): Promise<void> {
    return this.gateway.drain();
  }
}
