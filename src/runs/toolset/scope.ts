import type { RunnableAgent } from '../../core/agent.js';
import type { Logger } from '../../core/logger.js';
import type { ToolStatus } from '../../core/messages.js';
import type { Caller } from '../../core/tool.js';
import type { Span } from '../../core/tracing.js';
import type { Journal } from '../journal/journal.js';
import type { Tenure } from '../tenure.js';

/** What the ports of one agent share during one attempt at a run. */
export interface RunScope {
  readonly agent: RunnableAgent;
  readonly caller: Caller;
  readonly runId: string;
  readonly journal: Journal;
  readonly tenure: Pick<Tenure, 'session' | 'cover'>;
  readonly signal: AbortSignal;
  readonly span: Span;
  readonly logger: Logger;
  readonly approvalTtlMs: number;
}

export interface ToolResult {
  readonly status: ToolStatus;
  readonly text: string;
}

/** Nothing, while the call waits for a person. */
export type Outcome = Promise<ToolResult | undefined> | ToolResult | undefined;
