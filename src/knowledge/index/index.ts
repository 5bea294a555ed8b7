import type { MetadataFilter, Passage } from '../../core/knowledge.js';

/** The documents that are ranked together. It exists from its first upload, and an empty one costs nothing. */
export interface Collection {
  readonly base: string;
  /** Empty for a base that all tenants share. */
  readonly tenant: string;
}

export interface Embedding {
  readonly model: string;
  /** Absent until a vector of this model has been staged. */
  readonly dimensions?: number;
}

export interface CollectionSummary extends Collection {
  /** Of any status. */
  readonly documents: number;
  /** Queued or being processed. */
  readonly pending: number;
  readonly failed: number;
  readonly chunks: number;
  readonly embedding?: Embedding;
}

export interface Description {
  readonly id: string;
  readonly title: string;
  readonly url?: string;
  /** A filter matches a top-level field that equals the value, or is a list that holds it. */
  readonly metadata: Readonly<Record<string, unknown>>;
  readonly mediaType: string;
  /** Of the content, in any form: the index only keeps it. */
  readonly hash: string;
}

export interface Upload extends Description {
  readonly bytes: Buffer;
}

export type DocumentStatus = 'queued' | 'processing' | 'ready' | 'failed';

/** `status`, `error` and `hash` speak of the latest upload; the rest of the version that searches find, if there is one. */
export interface StoredDocument extends Description {
  readonly status: DocumentStatus;
  readonly error?: string;
  readonly size: number;
  /** Zero until a version has been published. */
  readonly chunks: number;
  readonly createdAt: number;
  readonly updatedAt: number;
  /** The last that was staged: of the latest upload while it is pending, else of the published version. */
  readonly report?: string;
}

export interface Chunk {
  readonly text: string;
  readonly page?: number;
  readonly vector?: ArrayLike<number>;
  readonly image?: Passage['image'];
}

/** The right to work on one upload. It ends when another worker takes the job, or the document is deleted or replaced. */
export interface Claim {
  readonly collection: Collection;
  readonly token: string;
}

export interface Job extends Claim, Upload {
  /** How many chunks earlier takers staged. Go on from there, or stage from 0 to start again. */
  readonly staged: number;
  /** The last that was staged with them. */
  readonly report?: string;
  /** Queued by `reembed`: `bytes` is empty, and the chunks to stage are those that `chunks` gives. */
  readonly reembed: boolean;
}

export interface Staging {
  readonly job: Claim;
  /** The position of the first of these chunks, at most the number staged so far. Any staged from there on are replaced. */
  readonly from: number;
  readonly chunks: readonly Chunk[];
  /** The reader's progress and omissions, in any form: the index only keeps it. Absent: unchanged. */
  readonly report?: string;
}

export interface Take {
  /** Only jobs of these bases. */
  readonly bases: readonly string[];
  readonly leaseMs: number;
  readonly limit: number;
  /** Of all the uploads together; the first is taken whatever its size. */
  readonly maxBytes: number;
}

export interface Listing {
  readonly limit: number;
  /** The cursor: the last id of the page before. */
  readonly after?: string;
  readonly ids?: readonly string[];
  readonly status?: DocumentStatus;
  readonly filter?: MetadataFilter;
}

export interface Query {
  readonly limit: number;
  readonly filter?: MetadataFilter;
  /** Ask for the keyword ranking, by BM25. A chunk with all of the query's terms scores about 1. */
  readonly text?: string;
  /** Ask for the vector ranking, by cosine. Another model or length than the collection's is an `embedding_mismatch`. */
  readonly vector?: { readonly model: string; readonly values: ArrayLike<number> };
}

export interface Hit extends Omit<Passage, 'image'> {
  /** Of the chunk in its document, from 0. */
  readonly position: number;
  /** Whether `chunks` has an image for it. */
  readonly figure: boolean;
  /** False: it has no vector. */
  readonly embedded?: boolean;
}

/** Both from one moment, best first; empty when not asked for. `fuse` makes one list of them. */
export interface Rankings {
  readonly keyword: Hit[];
  readonly vector: Hit[];
}

/** What the latest holder of a lease left, and whether it still holds. */
export interface Note {
  readonly text: string;
  readonly held: boolean;
}

/** Documents, their search and their ingestion queue. Each call is atomic, and fails with `store_unavailable` while the database is away. */
export interface KnowledgeIndex {
  /** Queues new documents or replacements; of two with one id the later counts. Returns them as stored, each once. */
  enqueue(collection: Collection, uploads: readonly Upload[]): Promise<StoredDocument[]>;
  /** The oldest jobs that nobody holds, all of one collection. One whose lease lapsed comes alone, and fails after three such takes. */
  take(take: Take): Promise<Job[]>;
  /** This and the next two return the tokens of the claims that still hold, and ignore the others. */
  renew(jobs: readonly Claim[], leaseMs: number): Promise<string[]>;
  /** `model` made the vectors. The first is recorded on the collection, and another is an `embedding_mismatch`. */
  stage(batches: readonly Staging[], model?: string): Promise<string[]>;
  /** What is staged takes the place of each document's earlier version. */
  publish(jobs: readonly Claim[]): Promise<string[]>;
  /** Ends the job. An earlier version stays. */
  fail(job: Claim, error: string): Promise<void>;
  /** Hands jobs back with what is staged, to be taken after the delay. The take does not count against them. */
  release(jobs: readonly Claim[], delayMs: number): Promise<void>;

  search(collection: Collection, query: Query): Promise<Rankings>;
  /** In the order of their ids. */
  documents(collection: Collection, listing: Listing): Promise<StoredDocument[]>;
  /** Of the published version, in order, with images and without vectors. */
  chunks(collection: Collection, id: string, range: { from: number; limit: number }): Promise<Chunk[]>;
  /** Of one tenant, or of all. */
  collections(base: string, tenant?: string): Promise<CollectionSummary[]>;

  /** Erases the documents that meet every condition given, with their jobs, and counts them. `{}` is the whole collection. */
  delete(collection: Collection, which: Pick<Listing, 'ids' | 'filter'>): Promise<number>;
  /** Makes `model` the collection's, drops the vectors of any other, and queues the documents that now have none. Counts them. */
  reembed(collection: Collection, model: string): Promise<number>;

  /** Takes or extends a lease, and leaves a note on it, unless another holder has it. A time of 0 lets it go. */
  lease(name: string, holder: string, leaseMs: number, note: string): Promise<boolean>;
  note(name: string): Promise<Note | undefined>;
  close(): Promise<void>;
}

/** What `openIndex` of open.ts takes: a SQLite file, or a `postgres://` URL. */
export type IndexLocation = { readonly file: string } | { readonly url: string };
