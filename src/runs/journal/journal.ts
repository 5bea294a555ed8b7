import { hasAttachments } from '../../core/messages.js';
import { noUsage, type Usage } from '../../core/usage.js';
import { type Entry, type StepEntry, tallyUsage } from './entries.js';

type EntryOf<Kind extends StepEntry['kind']> = StepEntry & { readonly kind: Kind };

/** Stores entries after those stored so far. */
export type Write = (entries: readonly Entry[]) => Promise<void>;

/**
 * One run's finished steps. Running the agent again with its journal continues the run.
 * Entries wait for the next `flush`, so that a reply and the start of its tools share one commit.
 */
export class Journal {
  readonly entries: Entry[] = [];
  stages = 0;
  hasMedia = false;
  private readonly steps = new Map<string, StepEntry>();
  private usages?: Map<string, Usage>;
  private tallied = 0;
  private written: number;
  private writing = Promise.resolve();

  constructor(
    stored: readonly Entry[],
    private readonly write: Write,
  ) {
    for (const entry of stored) this.add(entry);
    this.written = stored.length;
  }

  find<Kind extends StepEntry['kind']>(kind: Kind, step: string): EntryOf<Kind> | undefined {
    return this.steps.get(`${kind} ${step}`) as EntryOf<Kind> | undefined;
  }

  add<Added extends Entry>(entry: Added): Added {
    this.entries.push(entry);
    if ('step' in entry) this.steps.set(`${entry.kind} ${entry.step}`, entry);
    if (entry.kind === 'input') this.stages++;
    if (entry.kind === 'question')
      this.hasMedia = entry.history?.some(({ attachments }) => attachments?.length) ?? false;
    if ('message' in entry && hasAttachments(entry.message)) this.hasMedia = true;
    return entry;
  }

  usageBelow(path: string): Usage {
    this.usages = tallyUsage(this.entries.slice(this.tallied), this.usages);
    this.tallied = this.entries.length;
    return this.usages.get(path) ?? noUsage;
  }

  /** Resolves once everything added so far is stored. After one failure, every later flush fails. */
  flush(): Promise<void> {
    return this.afterWrites((entries) => (entries.length > 0 ? this.write(entries) : undefined));
  }

  /** Hands what is not stored yet to the run's last commit. */
  close(write: Write): Promise<void> {
    return this.afterWrites(write);
  }

  private afterWrites(write: (entries: readonly Entry[]) => Promise<void> | undefined): Promise<void> {
    this.writing = this.writing.then(() => {
      const entries = this.entries.slice(this.written);
      this.written = this.entries.length;
      return write(entries);
    });
    return this.writing;
  }
}
