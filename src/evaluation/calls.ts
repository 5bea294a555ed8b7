import { parseJson } from '../core/json.js';
import { callsAt } from '../core/loop.js';
import { attachmentsOf, resultOf } from '../core/messages.js';
import type { Arguments } from '../core/tool.js';
import { outcomesIn } from '../runs/journal/calls.js';
import { type Entry, isPause } from '../runs/journal/entries.js';
import type { Provenance, ScriptedResult } from '../runs/journal/rehearsal.js';
import type { CallView } from './views.js';

export interface MadeCall extends ScriptedResult {
  readonly source?: Provenance;
  /** An agent was called, whose own calls are in the list too. */
  readonly delegated: boolean;
  /** The tool or a person answered it, or a script did in their place. */
  readonly answered: boolean;
}

/** A run's tool calls through all its stages, in the order made. */
export function callsIn(entries: readonly Entry[]): MadeCall[] {
  const outcomesOf = outcomesIn(entries);
  const results = new Map(entries.flatMap((entry) => (entry.kind === 'result' ? [[entry.step, entry] as const] : [])));
  const stages = new Set(entries.flatMap((entry) => (entry.kind === 'input' ? entry.step : [])));
  const asked = new Set(entries.filter(isPause).map(({ step }) => step));
  return entries.flatMap((entry) => {
    if (entry.kind !== 'reply') return [];
    const outcomes = outcomesOf(entry);
    return callsAt(entry.step, entry.message).map(({ step, block }, position): MadeCall => {
      const { start, message = entry.message, stored } = outcomes[position] ?? {};
      const { status = 'unknown', text = '' } = resultOf(message) ?? {};
      const { state, provenance, cites } = results.get(step) ?? {};
      const source = provenance ?? (start && 'live');
      return {
        tool: block.name,
        arguments: parseJson(block.arguments) as Arguments,
        result: { status, text, state, cites, attachments: attachmentsOf(message) },
        source,
        delegated: stages.has(step),
        answered: source ? source !== 'missing' : stored === true && asked.has(step),
      };
    });
  });
}

/** What a run found in knowledge and memories before its first steps. */
export function lookUpsIn(entries: readonly Entry[]): ScriptedResult[] {
  return entries.flatMap((entry) => {
    if (entry.kind !== 'result' || !entry.briefing) return [];
    const { step, message, cites } = entry;
    const { status, text = '' } = resultOf(message) ?? {};
    if (status !== 'ok') return [];
    return {
      tool: message.sender,
      step,
      arguments: {},
      result: { status, text, cites, attachments: attachmentsOf(message) },
    };
  });
}

export function callView({ tool, arguments: args, result, source }: MadeCall): CallView {
  return { name: tool, arguments: args, status: result.status, result: result.text, source };
}
