import type { DiscoveryService } from '@nestjs/core';
import { z } from 'zod';
import { check } from '../config/check.js';
import { name as nameSchema } from '../config/fields.js';
import { formatPath, Problems } from '../config/problems.js';
import { retrieverFields } from '../config/retrieval-schema.js';
import { isObject } from '../core/json.js';
import type { Model } from '../core/model.js';
import { ownRetriever } from '../tools/knowledge/own-retriever.js';
import { agentKey, modelKey, retrieverKey } from './decorators.js';
import type { AgentDefinition, DiscoveredAgent, DiscoveredRetriever, RetrieverDefinition } from './definition.js';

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

const { top_k: topK, ...sharedFields } = retrieverFields;
const retrieverSchema = z.object({ ...sharedFields, name: nameSchema, topK, search: z.function() });

function retrieverOf({ className, mark: { name }, instance }: Marked, problems: Problems): DiscoveredRetriever[] {
  const definition = instance as RetrieverDefinition;
  const { description, topK, timeout } = definition;
  const given = { name, description, topK, timeout, search: Reflect.get(definition, 'search') };
  const options = check(retrieverSchema, given, (path, message) =>
    problems.add(`${className}.${formatPath(path)}`, message),
  );
  if (!options) return [];
  const retriever = ownRetriever(options.name, { ...options, top_k: options.topK }, definition);
  return [{ name: options.name, retriever, className }];
}

export interface Discovered {
  readonly agents: DiscoveredAgent[];
  readonly models: Model[];
  readonly retrievers: DiscoveredRetriever[];
}

/** Finds the application's agents, models and retrievers. Call it once providers are instantiated: in `onModuleInit` or later. */
export function discover(discovery: DiscoveryService): Discovered {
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
  const retrievers = findMarked(discovery, retrieverKey, problems).flatMap((one) => retrieverOf(one, problems));
  checkUnique('retriever', retrievers, problems);
  checkUnique('agent', agents, problems);
  checkUnique('model', models, problems);
  problems.throwIfAny();
  return { agents, models: models.map(({ model }) => model), retrievers };
}
