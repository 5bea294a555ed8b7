import type { Caller } from './tool.js';
import type { Span } from './tracing.js';

/** A piece of a document that answers a query. */
export interface Passage {
  readonly documentId: string;
  readonly title: string;
  readonly page?: number;
  readonly url?: string;
  readonly text: string;
  /** Higher is better. Scores compare only within one search. */
  readonly score: number;
  readonly metadata?: Readonly<Record<string, unknown>>;
  /** Of a figure, whose caption is the text. A search gives at most one. */
  readonly image?: { readonly mediaType: string; readonly bytes: Buffer };
}

/** A passage as callers see it. */
export interface SourceView {
  /** The name of its knowledge base. */
  readonly knowledge: string;
  readonly document_id: string;
  readonly title: string;
  readonly page: number | null;
  readonly url: string | null;
  readonly text: string;
  readonly score: number;
}

/** Every named field of a document's metadata must equal the value, or one of the list. */
export type MetadataFilter = Readonly<Record<string, MetadataValue | readonly MetadataValue[]>>;
export type MetadataValue = string | number | boolean;

/** A session, a time zone and metadata come only with an agent's search. */
export interface Search extends Pick<Partial<Caller>, 'sessionId' | 'timeZone' | 'metadata'> {
  readonly query: string;
  readonly tenant: string;
  readonly userId?: string;
  /** Absent: the base's own. */
  readonly topK?: number;
  readonly filter?: MetadataFilter;
  readonly signal: AbortSignal;
  /** Absent when no run is asking. */
  readonly span?: Span;
  /** Told when a model that ranks did not answer, so that the order is a simpler one. */
  readonly onDegraded?: () => void;
}

/** One knowledge base, as agents and the search route see it. */
export interface Retriever {
  /** The best passages first. */
  search(search: Search): Promise<Passage[]>;
  /** Throws a `GatewayError` when a request lacks a value that its searches will need. */
  checkCaller?(caller: Caller): void;
}

/** Whose memories, and for which call. */
export interface MemoryOwner extends Pick<Partial<Search>, 'signal' | 'span'> {
  readonly tenant: string;
  readonly userId: string;
}

export interface Memory {
  readonly id: string;
  readonly text: string;
  readonly updatedAt: number;
}

/** What agents remember of users from one session to the next. */
export interface Memories {
  /** The latest first. */
  list(owner: MemoryOwner): Promise<Memory[]>;
  /** The ids of those that match, the best first. */
  search(owner: MemoryOwner, query: string, topK: number): Promise<string[]>;
  put(owner: MemoryOwner, id: string, text: string): Promise<void>;
  /** Without `ids`, all of them. Counts those that were there. */
  remove(owner: MemoryOwner, ids?: readonly string[]): Promise<number>;
}
