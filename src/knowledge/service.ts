import { type ErrorName, GatewayError } from '../core/errors.js';
import type { MetadataFilter, Passage, Search } from '../core/knowledge.js';
import type { TraceContext } from '../core/tracing.js';
import type { Usage } from '../core/usage.js';
import type { DocumentStatus } from './index/index.js';
import type { Content, Omission } from './reading/types.js';
import type { SyncView } from './sources/view.js';

/** The base of long-term memories. It is always there, and each user of a tenant has their own. */
export const memoryBase = '_memory';

export const limits = {
  documents: 10_000,
  files: 100,
  jsonBytes: 16 * 1024 ** 2,
  formBytes: 100 * 1024 ** 2,
  idBytes: 1024,
  query: 4000,
} as const;

export const noBase = (): GatewayError =>
  new GatewayError(
    'knowledge_not_found',
    'These credentials have no such knowledge base. GET /knowledge lists theirs.',
  );
export const noDocument = (): GatewayError =>
  new GatewayError('document_not_found', 'This knowledge base has no such document.');

/** Whose base it is. */
export interface Place {
  readonly base: string;
  readonly tenant: string;
  /** Only the base of memories needs it. */
  readonly userId?: string;
  readonly trace?: TraceContext;
  /** Ends the waiting, never the indexing. */
  readonly signal?: AbortSignal;
}

export interface NewDocument {
  readonly id: string;
  /** Absent: the file's name, or else the id. */
  readonly title?: string;
  readonly url?: string;
  readonly metadata?: Readonly<Record<string, unknown>>;
  readonly content: Content;
  /** Given by a source, which knows its own documents by it. */
  readonly hash?: string;
}

export interface BaseView {
  readonly name: string;
  readonly description: string;
  readonly shared: boolean;
  readonly writable: boolean;
  readonly embedding: string | null;
  readonly needs_reembedding: boolean;
  readonly documents: number;
  readonly pending: number;
  readonly failed: number;
  readonly chunks: number;
}

export interface DocumentView {
  readonly id: string;
  readonly title: string;
  readonly url: string | null;
  readonly metadata: Readonly<Record<string, unknown>>;
  readonly status: DocumentStatus;
  readonly error: ErrorName | null;
  readonly error_message: string | null;
  readonly size: number;
  readonly chunks: number;
  readonly pages: number | null;
  readonly pages_read: number | null;
  readonly unread: readonly Omission[];
  readonly uncaptioned: readonly Omission[];
  readonly created_at: string;
  readonly updated_at: string;
}

export interface ChunkView {
  readonly position: number;
  readonly page: number | null;
  readonly text: string;
  readonly figure: boolean;
}

export interface Inspection extends DocumentView {
  readonly items: readonly ChunkView[];
  readonly next_cursor: string | null;
}

export interface Paging {
  readonly limit: number;
  readonly cursor?: string;
}

export interface DocumentPage {
  readonly items: DocumentView[];
  readonly next_cursor: string | null;
}

export interface Question extends Pick<Search, 'query' | 'topK' | 'filter' | 'span'> {
  /** False spares reading the best figure's bytes. */
  readonly image?: boolean;
}

export interface Found {
  readonly passages: Passage[];
  /** The embedding or rerank model did not answer, so the order is a simpler one. */
  readonly degraded: boolean;
  readonly usage: Usage;
}

/** The documents that meet every condition. `{}` is all of them. */
export interface Selection {
  readonly ids?: readonly string[];
  readonly filter?: MetadataFilter;
}

/** The retrieval service, in this process or another. Failures are `GatewayError`s. */
export interface KnowledgeService {
  bases(place: Omit<Place, 'base'>): Promise<BaseView[]>;
  /** Spares reading an upload that `add` would refuse. */
  assertWritable?(place: Place): void;
  /** With `wait`, resolves once they are searchable, and throws if one failed; the others are kept. */
  add(place: Place, documents: readonly NewDocument[], wait: boolean): Promise<DocumentView[]>;
  list(place: Place, query: Paging & { status?: DocumentStatus }): Promise<DocumentPage>;
  /** The document, with a page of its chunks. */
  inspect(place: Place, id: string, paging: Paging): Promise<Inspection>;
  /** Counts them. */
  delete(place: Place, which: Selection): Promise<number>;
  /** Queues the documents whose vectors are not the configured model's, and counts them. */
  reembed(place: Place): Promise<number>;
  /** The latest synchronisation with the base's source. With `start`, it begins one unless one is under way. */
  sync(place: Place, start: boolean): Promise<SyncView>;
  search(place: Place, question: Question): Promise<Found>;
}
