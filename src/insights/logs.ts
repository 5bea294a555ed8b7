import { mayUse, type Viewer } from '../access/principal.js';
import { parseJson, stringifyJson } from '../core/json.js';
import type { Mask } from '../observability/masking.js';
import { keyOf } from '../runs/ids.js';
import { usageOf } from '../runs/journal/entries.js';
import { badCursor, type Page, pageOfIndex, type PageRequest } from '../runs/views/paging.js';
import { logIndex, type LogLevel, logLevels, runIdOf, runQuery } from '../runs/commits/run-index.js';
import type { RunState } from '../runs/session/session.js';
import { usageView } from '../runs/views/stages.js';
import { canSeeRun } from '../runs/session/visibility.js';
import { runView, timeOf } from '../runs/views/run.js';
import { lowerAscii } from '../store/listing.js';
import { type LogLine, recentLines, runLogName } from './log-book.js';
import { masked } from './masked.js';
import type { Sources } from './timeline.js';

export interface LogFilter {
  /** This level and above. */
  readonly level?: LogLevel | 'debug';
  readonly traceId?: string;
  readonly runId?: string;
  readonly sessionId?: string;
  readonly agent?: string;
  readonly text?: string;
}

const finished = 'run finished';

const newestFirst = (a: LogLine, b: LogLine): number => b.at.localeCompare(a.at);
const levelsOf = ({ level }: LogFilter): LogLevel[] =>
  logLevels.slice(level && level !== 'debug' ? logLevels.indexOf(level) : 0);

/** The line of a run that went well, which is not stored. */
function finishedLine(state?: RunState): LogLine[] {
  if (state?.run.status !== 'completed') return [];
  const { run, entries } = state;
  const { run_id, trace_id, session_id, agent, status, degraded, tool_calls: calls } = runView(state);
  if (degraded || calls.some((call) => call.status === 'unknown')) return [];
  const { createdAt, finishedAt = createdAt } = run;
  const fields = { status, total_ms: finishedAt - createdAt, tool_calls: calls.length, ...usageView(usageOf(entries)) };
  const line = { id: run_id, at: timeOf(finishedAt), level: 'info', message: finished } as const;
  return [{ ...line, trace_id, run_id, session_id, agent, fields, masked: [] }];
}

/** Masks again, so that a field added to the settings is hidden in older lines too. */
function shown(mask: Mask, { masked: before, ...line }: LogLine): LogLine {
  return masked(mask, line, before);
}

/** `operator`: the viewer also sees the lines that belong to no tenant. */
export async function listLogs(
  sources: Sources,
  viewer: Viewer & { readonly operator: boolean },
  filter: LogFilter,
  page: PageRequest,
): Promise<Page<LogLine>> {
  const { store, reader, mask } = sources;
  const { runId, traceId, sessionId, agent, text = '' } = filter;
  if (runId !== undefined) return runLogs(sources, viewer, { ...filter, runId }, page);
  const levels = levelsOf(filter);
  const runs = runQuery(viewer.tenant, { status: 'completed', traceId, sessionId, agent });
  const owners = viewer.operator ? [viewer.tenant, undefined] : [viewer.tenant];
  const stored = owners.flatMap((tenant) => levels.map((level) => logIndex(level, tenant)));
  // The store cannot search a line that is rebuilt, so a text that is part of its message is looked for here.
  const rebuilds = levels.includes('info') && finished.includes(lowerAscii(text));
  const search = stringifyJson(text).slice(1, -1);
  const query = rebuilds ? { ...runs, indexes: [...stored, ...runs.indexes] } : { ...runs, indexes: stored, search };
  const { items, next_cursor } = await pageOfIndex(store, query, page, async (entry) => {
    const { index, member, score } = entry;
    if (stored.includes(index) && score < Date.now() - recentLines.keepMs) return [];
    const lines = stored.includes(index)
      ? [parseJson(member.slice(member.indexOf('|{') + 1)) as LogLine]
      : finishedLine(await reader.state(runIdOf(entry)));
    return lines.map((line) => shown(mask, line)).filter((line) => mayUse(viewer, line.agent ?? '') && has(line, text));
  });
  return { items: items.toSorted(newestFirst), next_cursor };
}

function has({ message, fields }: LogLine, text: string): boolean {
  return lowerAscii(stringifyJson([message, fields])).includes(lowerAscii(stringifyJson(text).slice(1, -1)));
}

async function runLogs(
  { store, reader, mask }: Sources,
  viewer: Viewer,
  filter: LogFilter & { readonly runId: string },
  { limit, cursor }: PageRequest,
): Promise<Page<LogLine>> {
  const { runId, traceId, sessionId, agent, text = '' } = filter;
  const state = await reader.state(runId);
  const matches =
    state &&
    canSeeRun(viewer, state) &&
    (sessionId ?? state.record.id) === state.record.id &&
    (agent ?? state.run.agent) === state.run.agent;
  if (!matches) return { items: [], next_cursor: null };
  const [document = ''] = (await store.read(keyOf(runId), { documents: [runLogName(runId)] })).documents;
  // A batch that was sent again has left its lines twice.
  const stored = [...new Set(document.split('\n'))].filter(Boolean).map((line) => parseJson(line) as LogLine);
  const lines = [...finishedLine(state), ...stored.sort((a, b) => b.id.localeCompare(a.id))]
    .map((line) => shown(mask, line))
    .filter((line) => levelsOf(filter).includes(line.level) && (traceId ?? line.trace_id) === line.trace_id)
    .filter((line) => has(line, text))
    .sort(newestFirst);
  const start = cursor === undefined ? 0 : lines.findIndex(({ id }) => id === cursor);
  if (start < 0) throw badCursor();
  return { items: lines.slice(start, start + limit), next_cursor: lines[start + limit]?.id ?? null };
}
