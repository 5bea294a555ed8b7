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

/** Every named field of a document's metadata must equal the value, or one of the list. */
export type MetadataFilter = Readonly<Record<string, MetadataValue | readonly MetadataValue[]>>;
export type MetadataValue = string | number | boolean;

export interface Search {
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
}
