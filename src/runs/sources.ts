/** A passage that an agent's model was shown. */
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
