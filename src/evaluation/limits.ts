export const limits = {
  fileBytes: 4 * 1024 * 1024,
  cases: 2000,
  turns: 20,
  concurrency: 16,
  defaultConcurrency: 4,
  /** Evaluations of one tenant that run at once. */
  running: 8,
  /** Of each text that a case's result keeps. The run has the whole. */
  keptCharacters: 2000,
  keptCalls: 50,
  /** Characters of a call's arguments, and of its result. */
  keptOfCall: 500,
  judgeMs: 120_000,
  /** Replicas lost in a row without a result. */
  stalls: 3,
  resumeWithinMs: 3_600_000,
  keepMs: 30 * 24 * 3_600_000,
} as const;
