import type { ToolStatus } from './messages.js';

/** What a model reports while it answers. `text.reset` takes back all deltas of the step under way. */
export type Delta =
  | { readonly type: 'text.delta'; readonly text: string }
  | { readonly type: 'thinking.delta'; readonly text: string }
  | { readonly type: 'text.reset' };

/** What a listener hears of a run. `id` is the position in the journal, so only stored steps have one. */
export type RunEvent = { readonly id?: number } & (
  | Delta
  | { readonly type: 'run.started'; readonly runId: string; readonly sessionId: string; readonly agent: string }
  | { readonly type: 'tool.started'; readonly step: string; readonly name: string }
  | { readonly type: 'tool.finished'; readonly step: string; readonly name: string; readonly status: ToolStatus }
);
