import { hash } from 'node:crypto';
import type { BaseSettings } from '../config/knowledge-schema.js';
import { GatewayError } from '../core/errors.js';
import type { Collection } from './index/index.js';
import { isShared } from './knowledge.js';
import { memoryBase, type Place } from './service.js';

/** Each user's memories are ranked by themselves. A tenant's name holds no line break. */
export function collectionOf({ base, tenant, userId }: Place, settings: BaseSettings): Collection {
  if (base !== memoryBase) return { base, tenant: isShared(settings) ? '' : tenant };
  if (userId === undefined) throw new GatewayError('invalid_request', 'Memories belong to a user. Send user_id.');
  return { base, tenant: `${tenant}\n${hash('sha256', userId)}` };
}

export function tenantOf({ tenant }: Collection, { owner }: BaseSettings): string {
  return tenant === '' ? owner : tenant.replace(/\n.*/, '');
}
