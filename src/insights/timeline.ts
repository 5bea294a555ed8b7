import type { Settings } from '../config/settings.js';
import type { Agents } from '../core/agent.js';
import { attachmentsOf } from '../core/messages.js';
import type { Mask } from '../observability/masking.js';
import type { SafeguardVitals } from '../resilience/vitals.js';
import { attachmentView, type AttachmentView } from '../runs/views/attachments.js';
import type { RunReader } from '../runs/views/reader.js';
import type { RunState } from '../runs/session/session.js';
import { runView, type RunView } from '../runs/views/run.js';
import type { Store } from '../store/store.js';
import { masked, type Masked, maskedRun } from './masked.js';
import { historyOf, promptsOf } from './run-prompts.js';
import { type Bar, type Detail, Waterfall } from './waterfall.js';

/** What the views are read from. */
export interface Sources {
  readonly store: Store;
  readonly reader: RunReader;
  readonly mask: Mask;
  /** The latest configuration. */
  readonly current: () => { readonly agents: Agents; readonly settings: Settings; readonly vitals: SafeguardVitals };
}

interface Place extends Record<'depth' | 'start_ms' | 'duration_ms', number> {
  readonly id: string;
  readonly parent_id?: string;
  readonly agent: string;
}

export type TimelineView = Masked<{
  readonly run: RunView;
  readonly question: string;
  readonly question_attachments: readonly AttachmentView[];
  readonly duration_ms: number;
  readonly steps: (Place & Masked<Detail>)[];
}>;

export async function timelineOf({ store, reader, mask, current }: Sources, state: RunState): Promise<TimelineView> {
  const { agents } = current();
  const { createdAt } = state.run;
  const { bars, end } = new Waterfall(state, promptsOf(state, await historyOf(store, state), agents), agents);
  const flattened = (parts: readonly Bar[], depth: number, parent?: string): TimelineView['steps'] =>
    parts
      .toSorted((a, b) => a.from - b.from)
      .flatMap(({ id, agent, from, to, detail, parts: inner }) => {
        const times = { start_ms: Math.max(from - createdAt, 0), duration_ms: to - from };
        const step = { id, parent_id: parent, depth, agent, ...times, ...masked(mask, detail) };
        return [step, ...flattened(inner, depth + 1, id)];
      });
  const view = runView(state);
  const asked = masked(mask, { run: view, question: await reader.question(state.run) });
  const [first] = state.entries;
  const sent = first?.kind === 'question' ? attachmentsOf(first.message) : [];
  return {
    ...asked,
    run: maskedRun(mask, view),
    question_attachments: mask(sent.map((one) => attachmentView(one, view.run_id))),
    duration_ms: Math.max(end - createdAt, 0),
    steps: flattened(bars, 0),
  };
}
