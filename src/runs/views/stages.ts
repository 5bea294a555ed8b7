import type { StageStatus } from '../../core/events.js';
import { textOf } from '../../core/messages.js';
import { noUsage, type Usage } from '../../core/usage.js';
import { type Entry, type FailureEntry, type OutputEntry, tallyUsage } from '../journal/entries.js';

export interface UsageView {
  readonly input_tokens: number;
  readonly output_tokens: number;
  readonly cost: number | null;
  readonly estimated?: boolean;
}

/** One stage of a workflow, or one call of an agent by another. */
export interface StageView {
  /** Its path, such as `analysts/2`. */
  readonly name: string;
  readonly agent: string;
  /** The agent that asked it. */
  readonly sender: string;
  readonly status: StageStatus;
  readonly content: string | null;
  readonly structured: object | null;
  readonly metadata: object;
  readonly stop_reason: string | null;
  readonly instructions_version: string | null;
  readonly error: string | null;
  readonly usage: UsageView;
}

export function usageView({ inputTokens, outputTokens, cost, estimated }: Usage): UsageView {
  return { input_tokens: inputTokens, output_tokens: outputTokens, cost: cost ?? null, estimated };
}

/** In the order in which they started. Once the run has ended, a stage without an output has failed. */
export function stageViews(entries: readonly Entry[], ended: boolean): StageView[] {
  const inputs = entries.filter((entry) => entry.kind === 'input');
  if (inputs.length === 0) return [];
  const ends = new Map<string, OutputEntry | FailureEntry>();
  const versions = new Map<string, string>();
  const usages = tallyUsage(entries);
  for (const entry of entries) {
    if (entry.kind === 'output' || entry.kind === 'failure') ends.set(entry.step, entry);
    if (entry.kind === 'version') versions.set(entry.step, entry.version);
  }
  return inputs.map(({ step, message }) => {
    const end = ends.get(step);
    const output = end?.kind === 'output' ? end : undefined;
    const unfinished = end || ended ? 'failed' : 'running';
    return {
      name: step,
      agent: message.receiver,
      sender: message.sender,
      status: output ? (output.skipped ? 'skipped' : 'completed') : unfinished,
      content: output && !output.skipped ? textOf(output.message) : null,
      structured: output?.structured ?? null,
      metadata: output?.message.metadata ?? {},
      stop_reason: output?.stopReason ?? null,
      instructions_version: versions.get(`${step}/`) ?? null,
      error: end?.kind === 'failure' ? end.error : null,
      usage: usageView(usages.get(`${step}/`) ?? noUsage),
    };
  });
}
