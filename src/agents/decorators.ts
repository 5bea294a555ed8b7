import { Injectable, type InjectableOptions, SetMetadata } from '@nestjs/common';
import { SCOPE_OPTIONS_METADATA } from '@nestjs/common/constants.js';

export const agentKey = 'agent-gateway:agent';
export const modelKey = 'agent-gateway:model';
export const retrieverKey = 'agent-gateway:retriever';

function injectableWith(key: string, value: unknown): ClassDecorator {
  return (target) => {
    SetMetadata(key, value)(target);
    // A scope from the class's own @Injectable() is kept, so that discovery refuses it rather than ignoring it.
    Injectable(Reflect.getOwnMetadata(SCOPE_OPTIONS_METADATA, target) as InjectableOptions | undefined)(target);
  };
}

/** Makes a provider that implements `AgentDefinition` an agent of this name. */
export function Agent(name: string): ClassDecorator {
  return injectableWith(agentKey, { name });
}

/** Makes a provider that implements `Model` available to agents, under its `name`. */
export function ModelProvider(): ClassDecorator {
  return injectableWith(modelKey, {});
}

/** Makes a provider that implements `RetrieverDefinition` a knowledge base of this name. */
export function RetrieverProvider(name: string): ClassDecorator {
  return injectableWith(retrieverKey, { name });
}
