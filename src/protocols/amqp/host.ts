import type { Credentials } from '../../access/credentials.js';
import type { AmqpSettings } from '../../config/amqp-schema.js';
import type { Logger } from '../../core/logger.js';
import type { Runs } from '../../runs/runs.js';
import type { Store } from '../../store/store.js';

/** What the consumer needs of the gateway. */
export interface Host {
  readonly settings: AmqpSettings;
  readonly runs: Runs;
  readonly store: Pick<Store, 'claim' | 'count'>;
  readonly logger: Logger;
  /** Asked for each time, so that reloaded keys take over. */
  readonly credentials: () => Credentials;
  /** Whether callers over HTTP need credentials. */
  readonly guarded: () => boolean;
  /** How long an idempotency key is remembered. */
  readonly keyTtlMs: number;
}
