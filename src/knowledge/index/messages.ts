import type { ErrorName } from '../../core/errors.js';
import type { IndexLocation, KnowledgeIndex } from './index.js';

export interface ThreadSettings {
  readonly location: IndexLocation;
  /** Of a call's wait for its turn, and of one statement on PostgreSQL. */
  readonly timeoutMs: number;
}

export interface Call {
  readonly id: number;
  readonly method: keyof KnowledgeIndex | 'prepare';
  readonly values: unknown[];
  readonly sentAt: number;
}

export interface Reply {
  readonly id: number;
  readonly value?: unknown;
  /** Without `error`, a ConfigurationError. */
  readonly failure?: { error?: ErrorName; message: string; cause?: unknown; retryAfterMs?: number };
}

/** A Buffer reaches another thread as a plain Uint8Array. This mends the `bytes` of uploads, jobs and images, in place. */
export function withBuffers<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value;
  const holder = value as Record<string, unknown>;
  const { bytes } = holder;
  if (ArrayBuffer.isView(bytes)) holder.bytes = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  for (const inner of Array.isArray(value) ? (value as unknown[]) : [holder.chunks, holder.image]) withBuffers(inner);
  return value;
}
