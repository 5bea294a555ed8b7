export type MediaKind = 'image' | 'audio' | 'video' | 'file';

/** Bytes whose type has been checked against the bytes themselves. */
export interface Media {
  readonly kind: MediaKind;
  readonly mediaType: string;
  readonly bytes: Buffer;
  readonly name?: string;
}

/** A tool's way to the media of its session. */
export interface SessionMedia {
  /** By the id that the model was shown beside it. Throws a `ToolError` when the session has none such. */
  read(id: string): Promise<Media>;
  /** Adds media to this call's result: the caller gets it in `attachments`, and a model that can see it does. */
  attach(bytes: Buffer, options?: { readonly name?: string; readonly mediaType?: string }): Promise<{ id: string }>;
}
