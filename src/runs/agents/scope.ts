import type { Agents, RunnableAgent } from '../../core/agent.js';
import type { Delta } from '../../core/events.js';
import type { Logger } from '../../core/logger.js';
import type { Message } from '../../core/messages.js';
import type { Caller } from '../../core/tool.js';
import type { Span } from '../../core/tracing.js';
import type { AgentOutput, OutputSchema } from '../../core/turn.js';
import type { MediaService } from '../../media/media-service.js';
import type { Blobs, Shelf } from '../../media/shelf.js';
import type { Store } from '../../store/store.js';
import type { Guidance } from '../journal/guidance.js';
import type { Journal } from '../journal/journal.js';
import type { Rehearsal } from '../journal/rehearsal.js';
import type { Tenure } from '../execution/tenure.js';

/** What all agents of one attempt at a run share. */
export interface Attempt {
  readonly runId: string;
  readonly caller: Caller;
  readonly guidance?: Guidance;
  readonly rehearsal?: Rehearsal;
  readonly background: boolean;
  readonly journal: Journal;
  readonly tenure: Pick<Tenure, 'session' | 'cover'>;
  readonly agents: Agents;
  readonly logger: Logger;
  readonly approvalTtlMs: number;
  readonly maskResult?: (text: string) => string;
  readonly media: MediaService;
  readonly blobs: Blobs & Pick<Store, 'readLog'>;
  shelf?: Shelf;
  /** The last write in line. */
  writes?: Promise<unknown>;
}

/** One agent at work: the run's own, or that of a stage. */
export interface Scope {
  readonly attempt: Attempt;
  readonly agent: RunnableAgent;
  readonly parent?: Scope;
  /** What its steps start with: `''`, or its stage's step and a slash. */
  readonly path: string;
  /** How many more levels of agents may follow. */
  readonly depthLeft: number;
  readonly signal: AbortSignal;
  readonly deadline: number;
  readonly span: Span;
  /** Gives a model call somewhere to send its deltas, while someone listens and nothing runs beside it. */
  readonly listen?: (agent: string, step: string) => ((delta: Delta) => void) | undefined;
}

/** What an agent is asked. */
export interface Task {
  readonly history: readonly Message[];
  readonly message: Message;
  readonly outputSchema?: OutputSchema;
}

/** Resolves to nothing when a call waits for a person. */
export type RunAgent = (scope: Scope, task: Task) => Promise<AgentOutput | undefined>;
