import type { AgentRegistry } from '../agents/registry.js';
import type { Logger } from '../core/logger.js';
import type { Tracer } from '../core/tracing.js';
import type { Mask } from '../observability/masking.js';
import type { RunReader } from '../runs/views/reader.js';
import type { Runs } from '../runs/runs.js';
import type { Store } from '../store/store.js';

/** What evaluations and re-runs use of the gateway. */
export interface Services {
  readonly store: Store;
  /** Read at each use, so that a reload takes effect. */
  readonly gateway: { readonly runs: Runs; readonly reader: RunReader; readonly agents: AgentRegistry };
  readonly tracer: Tracer;
  readonly logger: Logger;
  readonly mask: Mask;
  readonly leaseMs: number;
}
