import type { Tracer } from '../core/tracing.js';

export const destinationNames = ['otlp', 'langfuse', 'monitor'] as const;
export type DestinationName = (typeof destinationNames)[number];

/** A tracer that sends what it sees somewhere. It never makes a run wait: what it cannot deliver, it drops. */
export interface Destination extends Tracer {
  /** Delivers what is left, for a few seconds at most. */
  close(): Promise<void>;
}

export type OnDropped = (destination: DestinationName, records: number, cause: unknown) => void;
