import type { Media, MediaKind } from '../../core/media.js';

/** What the sender says that the bytes are. */
export interface Claimed {
  readonly kind?: MediaKind;
  readonly mediaType?: string;
  readonly name?: string;
}

/** In fractions of the upright image, from its top left corner. */
export interface Region {
  readonly x: number;
  readonly y: number;
  readonly width: number;
  readonly height: number;
}

export interface Image extends Media {
  readonly width: number;
  readonly height: number;
}

export interface Frame extends Media {
  readonly seconds: number;
}

export interface RecognizedText {
  readonly text: string;
  /** From 0 to 1. */
  readonly confidence: number;
  /** A heuristic: the text seems to address the model. */
  readonly looksLikeInstructions: boolean;
}
