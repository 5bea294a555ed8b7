export const mediaKinds = ['image', 'audio', 'video', 'file'] as const;
export type MediaKind = (typeof mediaKinds)[number];

/** Bytes whose type has been checked against the bytes themselves. */
export interface Media {
  readonly kind: MediaKind;
  readonly mediaType: string;
  readonly bytes: Buffer;
  readonly name?: string;
}

/** What the journal keeps of a piece of media. Its bytes are stored beside the session, under `hash`. */
export interface Attachment extends Omit<Media, 'bytes'> {
  /** For models and callers: the start of `hash`. */
  readonly id: string;
  readonly hash: string;
  readonly size: number;
}

/** What a model takes beside text: whole kinds, or whatever a test lets through. */
export type Accepts = readonly MediaKind[] | ((media: Pick<Attachment, 'kind' | 'mediaType' | 'size'>) => boolean);

/** A tool's way to the media of its session. */
export interface SessionMedia {
  /** By the id that the model was shown beside it. Throws a `ToolError` when the session has none such. */
  read(id: string): Promise<Media>;
  /** Adds media to this call's result: the caller gets it in `attachments`, and a model that can see it does. */
  attach(bytes: Buffer, options?: { readonly name?: string; readonly mediaType?: string }): Promise<{ id: string }>;
}
