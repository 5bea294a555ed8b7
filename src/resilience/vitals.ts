export interface BreakerVitals {
  readonly kind: 'model' | 'tool';
  readonly name: string;
  readonly state: 'closed' | 'open' | 'half_open';
}

export interface QueueVitals {
  readonly model: string;
  readonly active: number;
  readonly waiting: number;
  readonly limit: number;
}

/** The state of one replica's safeguards. */
export interface SafeguardVitals {
  readonly breakers: readonly BreakerVitals[];
  readonly queues: readonly QueueVitals[];
}

export interface Vitals extends SafeguardVitals {
  readonly runningRuns: number;
  /** Of all replicas, as is the next. Absent while the store is unreachable. */
  readonly backgroundQueued?: number;
  /** Runs that wait for an approver, counted up to 1000. */
  readonly pendingApprovals?: number;
}
