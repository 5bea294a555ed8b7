export interface Failure {
  readonly path: string;
  readonly reason: string;
}

/** Counts of files, so far. Those added and changed are queued, and their documents tell how they fared. */
export interface Tally {
  files: number;
  added: number;
  changed: number;
  unchanged: number;
  removed: number;
  skipped: number;
  /** The first of the skipped files that are not hidden. */
  unsupported: string[];
  failures: Failure[];
}

/** The latest synchronisation of a base with its source, whichever replica made it. */
export interface SyncView extends Readonly<Tally> {
  readonly status: 'none' | 'running' | 'done' | 'failed';
  /** Whether this request began it. */
  readonly started: boolean;
  readonly error_message: string | null;
  /** `failures` holds only the first of them. */
  readonly failed: number;
  readonly started_at: string | null;
  readonly finished_at: string | null;
}
