import type { DiscoveryService } from '@nestjs/core';
import { Problems } from '../config/problems.js';
import { isObject } from '../core/json.js';
import type { Model } from '../core/model.js';
import { agentKey, modelKey } from './decorators.js';
import type { AgentDefinition, DiscoveredAgent } from './definition.js';

export type { DiscoveredAgent } from './definition.js';

interface Marked {
  readonly className: string;
  readonly mark: { readonly name?: string };
  readonly instance: unknown;
}

function findMarked(discovery: DiscoveryService, key: string, problems: Problems): Marked[] {
  const found = new Map<unknown, Marked>();
  for (const wrapper of discovery.getProviders()) {
    const instance: unknown = wrapper.instance;
    // With useValue or useFactory, only the token or the instance tells the class.
    const type = [wrapper.metatype, wrapper.token, isObject(instance) && instance.constructor].find(
      (candidate) => typeof candidate === 'function' && Reflect.hasOwnMetadata(key, candidate),
    );
    if (typeof type !== 'function') continue;
    if (wrapper.isTransient || !wrapper.isDependencyTreeStatic()) {
      const fix = "One instance serves all callers, so use the default scope; a tool's context tells who is calling";
      problems.add(type.name, `It is transient or request-scoped, or injects something request-scoped. ${fix}`);
    } else if (!found.has(instance)) {
      found.set(instance, {
        className: type.name,
        mark: Reflect.getOwnMetadata(key, type) as Marked['mark'],
        instance,
      });
    }
  }
  return [...found.values()];
}

function checkUnique(kind: string, entries: { name: string; className: string }[], problems: Problems): void {
  const owners = new Map<string, string>();
  for (const { name, className } of entries) {
    const owner = owners.get(name);
    const fix = owner === className ? 'List the class in the providers of one module only' : 'Rename one of them';
    if (owner) problems.add(className, `The ${kind} "${name}" is already provided by ${owner}. ${fix}`);
    else owners.set(name, className);
  }
}

function isModel(value: unknown): value is Model {
  if (!isObject(value)) return false;
  return typeof value.name === 'string' && Number(value.contextWindow) > 0 && typeof value.generate === 'function';
}

/** Finds the application's agents and models. Call it once providers are instantiated: in `onModuleInit` or later. */
export function discover(discovery: DiscoveryService): { agents: DiscoveredAgent[]; models: Model[] } {
  const problems = new Problems();
  const agents = findMarked(discovery, agentKey, problems).map(({ className, mark, instance }) => ({
    name: mark.name ?? '',
    definition: instance as AgentDefinition,
    className,
  }));
  const models = findMarked(discovery, modelKey, problems).flatMap(({ className, instance }) => {
    if (isModel(instance)) return [{ name: instance.name, className, model: instance }];
    problems.add(className, 'A @ModelProvider() needs a name, a contextWindow and a generate() method');
    return [];
  });
  checkUnique('agent', agents, problems);
  checkUnique('model', models, problems);
  problems.throwIfAny();
  return { agents, models: models.map(({ model }) => model) };
}
