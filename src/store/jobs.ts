/**
 * The line in which background runs wait for a worker, first come first served. It is only a hint of what to
 * run: the session's record is the truth, so a job may be lost or delivered twice without harm.
 * While it is unreachable, `add` and `waiting` reject within a second with the `store_unavailable` error.
 */
export interface Jobs {
  /** Does nothing while a job of that id waits or runs. Ids hold letters, digits and `-`. */
  add(id: string): Promise<void>;
  /** How many jobs wait for a worker, across replicas. */
  waiting(): Promise<number>;
  /** Starts taking jobs, `concurrency` at a time on this replica. A job is over when `work` settles. */
  start(concurrency: number, work: (id: string) => Promise<void>): void;
  /** Takes no more jobs. Does not wait for those in progress. */
  stop(): Promise<void>;
  close(): Promise<void>;
}
