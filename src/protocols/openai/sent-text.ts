/**
 * The text of a stream that cannot take anything back. Each method returns what is to be sent next, or nothing when
 * what was sent can no longer become right.
 */
export class SentText {
  /** Of the reply under way. */
  private sent = '';
  /** After a reset, the end of `sent` that the new attempt has yet to repeat. */
  private owed = '';
  private gap = '';

  add(text: string): string | undefined {
    if (this.owed) {
      const repeated = text.slice(0, this.owed.length);
      if (!this.owed.startsWith(repeated)) return undefined;
      this.owed = this.owed.slice(repeated.length);
      text = text.slice(repeated.length);
    }
    if (!text) return '';
    const next = this.gap + text;
    this.sent += text;
    this.gap = '';
    return next;
  }

  reset(): void {
    this.owed = this.sent;
  }

  /** The reply went on to call a tool, so what follows is a new paragraph. */
  close(): '' | undefined {
    if (this.owed.trim()) return undefined;
    if (this.sent) this.gap = '\n\n';
    this.sent = this.owed = '';
    return '';
  }

  /** What is missing of the reply's final text. */
  complete(whole: string): string | undefined {
    this.owed = this.sent.toWellFormed();
    const rest = this.add(whole);
    return this.owed.trim() ? undefined : rest;
  }
}
