import type { Media } from '../../core/media.js';

/** Writes out speech. A failure that the caller may read is a `ToolError`. */
export interface Transcriber {
  readonly transcribe: (media: Media, signal: AbortSignal) => Promise<string>;
}
