import type { Dialect } from './dialects.js';

const opener = '<think>';
const closer = '</think>';

export interface Sink {
  addText(text: string): void;
  addThinking(text: string): void;
}

/** Parts a leading `<think>` section from the answer. A tag anywhere else is part of the answer. */
export class ThinkTags {
  private state: 'start' | 'thinking' | 'closed' | 'answer';
  /** What may yet turn out to be part of a tag. */
  private held = '';

  constructor(
    private readonly mode: Dialect['think_tags'],
    private readonly sink: Sink,
  ) {
    this.state = mode === 'off' ? 'answer' : 'start';
  }

  /** The template was said to open the section, and the model never closed it. */
  get neverClosed(): boolean {
    return this.mode === 'implied' && this.state === 'thinking';
  }

  add(piece: string): void {
    const text = this.held + piece;
    this.held = '';
    if (this.state === 'answer') this.sink.addText(text);
    else if (this.state === 'start') this.open(text);
    else if (this.state === 'thinking') this.think(text);
    else if (text.trim()) {
      this.state = 'answer';
      this.sink.addText(text.trimStart());
    }
  }

  flush(): void {
    if (this.state === 'thinking') this.sink.addThinking(this.held);
    else this.sink.addText(this.held);
  }

  private open(text: string): void {
    const start = text.trimStart();
    if (start.startsWith(opener)) this.think(start.slice(opener.length));
    else if (opener.startsWith(start)) this.held = text;
    else if (this.mode === 'implied') this.think(text);
    else {
      this.state = 'answer';
      this.sink.addText(text);
    }
  }

  private think(text: string): void {
    const end = text.indexOf(closer);
    if (end >= 0) {
      this.state = 'closed';
      this.sink.addThinking(text.slice(0, end));
      this.add(text.slice(end + closer.length));
      return;
    }
    const tail = text.lastIndexOf('<');
    const safe = tail >= 0 && closer.startsWith(text.slice(tail)) ? tail : text.length;
    this.state = 'thinking';
    this.held = text.slice(safe);
    this.sink.addThinking(text.slice(0, safe));
  }
}
