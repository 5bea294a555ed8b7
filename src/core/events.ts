import type { ToolStatus } from './messages.js';

/** What a model reports while it answers. `text.reset` takes back all deltas of the step under way. */
export type Delta =
  | { readonly type: 'text.delta'; readonly text: string }
  | { readonly type: 'thinking.delta'; readonly text: string }
  | { readonly type: 'text.reset' };

export type StageStatus = 'running' | 'completed' | 'skipped' | 'failed';

/** What a listener hears of a run. */
export type RunEvent =
  | Delta
  | { readonly type: 'run.started'; readonly runId: string; readonly sessionId: string }
  | { readonly type: 'stage.started' }
  | { readonly type: 'stage.finished'; readonly status: StageStatus }
  | { readonly type: 'tool.started'; readonly step: string; readonly name: string }
  | { readonly type: 'tool.finished'; readonly step: string; readonly name: string; readonly status: ToolStatus };

/** Where an event comes from. All deltas of one model call share one such object. */
export interface Origin {
  readonly agent: string;
  /** Absent for the run's own agent. */
  readonly stage?: string;
  /** The position in the run's journal, so only stored steps have one. */
  readonly id?: number;
}

export type Listener = (event: RunEvent, origin: Origin) => void;
