import type { Model } from '../../core/model.js';
import type { Span } from '../../core/tracing.js';

/** A file, whose name and media type are only hints, or plain text or Markdown. */
export type Content =
  { readonly bytes: Buffer; readonly name?: string; readonly mediaType?: string } | { readonly text: string };

export interface Chunk {
  /** Whole by itself: it begins with the headings above it, and the rows of a table come with their header. */
  readonly text: string;
  /** From 1, in a PDF. */
  readonly page?: number;
  /** Of a figure, whose caption is the text. */
  readonly image?: { readonly mediaType: string; readonly bytes: Buffer };
}

export interface Omission {
  readonly page?: number;
  readonly reason: string;
}

/** What has been read so far, as plain JSON. */
export interface Report {
  /** Of a PDF. */
  readonly pages?: number;
  readonly pagesRead?: number;
  readonly chunks: number;
  /** Pages and sheets whose text is missing, in whole or in part. */
  readonly unread: readonly Omission[];
  /** Figures that the vision model did not describe. */
  readonly uncaptioned: readonly Omission[];
  /** How far reading has come, in its own units. */
  readonly steps?: number;
  /** Digests of the figures met so far, so that a repeat is known after a restart too. */
  readonly figures: readonly string[];
}

export interface Part {
  /** May be empty. */
  readonly chunks: readonly Chunk[];
  /** Counts these chunks and all before them. */
  readonly report: Report;
}

export interface Splitting {
  /** In estimated tokens, as is the overlap. */
  readonly chunkSize: number;
  readonly chunkOverlap: number;
}

export interface ReadingOptions extends Splitting {
  readonly signal: AbortSignal;
  /** A vision model, and the parent of its spans. Without one, figures are left out. */
  readonly vision?: { readonly model: Model; readonly span: Span };
  /** The report of the last part that was kept. Reading goes on after it. */
  readonly resume?: Report;
}
