export interface EmbeddedSettings {
  readonly kind: 'embedded';
  readonly directory: string;
}

export interface RedisSettings {
  readonly kind: 'redis';
  readonly url: string;
  /** Starts every key and channel, so that several gateways can share one Redis. */
  readonly prefix: string;
  /** Certificates to trust in place of the system's. */
  readonly tlsCaFile?: string;
  /** How many replicas must have a durable commit. Absent: 1 if the primary has or had any, else 0. */
  readonly waitReplicas?: number;
}

export type StoreSettings = EmbeddedSettings | RedisSettings;
