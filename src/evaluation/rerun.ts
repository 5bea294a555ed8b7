import type { Viewer } from '../access/principal.js';
import { GatewayError } from '../core/errors.js';
import { canonicalJson } from '../core/json.js';
import { randomHex } from '../core/random.js';
import { maskedRun } from '../insights/masked.js';
import type { Attendance } from '../runs/asking/attendance.js';
import { keyOf, sessionKey } from '../runs/ids.js';
import { readEntry } from '../runs/journal/codec.js';
import type { Entry, QuestionEntry } from '../runs/journal/entries.js';
import { openingOf, turnMessages, turnsOf } from '../runs/journal/history.js';
import { attachmentsIn } from '../runs/views/attachments.js';
import type { Rehearsal } from '../runs/journal/rehearsal.js';
import { absentSession, type RunState } from '../runs/session/session.js';
import { withVariables } from '../runs/session/turns.js';
import { runView } from '../runs/views/run.js';
import type { Store } from '../store/store.js';
import { callsIn, callView, lookUpsIn } from './calls.js';
import type { Services } from './services.js';
import type { CallView, RerunView } from './views.js';

const entriesPerRead = 256;

/** Asks today's agent a run's question, in a session of its own, with the run's tool results in place of tools. */
export async function rerun(
  { store, gateway, mask }: Services,
  viewer: Viewer,
  { runId, liveReads }: { runId: string; liveReads?: boolean },
  attendance: Attendance,
): Promise<RerunView> {
  const original = await gateway.reader.run(viewer, runId);
  const { record, run, entries } = original;
  const [question] = entries;
  if (question?.kind !== 'question')
    throw new GatewayError('invalid_request', 'This run never started, so there is nothing to repeat.');
  const calls = callsIn(entries);
  const script = calls
    .filter(({ answered, delegated }) => answered && !delegated)
    .map(({ tool, arguments: args, result }) => ({ tool, arguments: args, result }));
  const past = await pastOf(store, original, question);
  const rehearsal: Rehearsal = {
    kind: 'recorded',
    script: [...script, ...lookUpsIn(entries)],
    live: liveReads ? 'reads' : 'none',
    ...past,
  };

  const { tenant, userId } = record;
  const sessionId = `rerun-${randomHex(24)}`;
  for (const hash of new Set(attachmentsIn(entries).map((attachment) => attachment.hash))) {
    const bytes = await store.readBlob(keyOf(runId), hash);
    if (bytes) await store.writeBlob(sessionKey(tenant, sessionId), hash, bytes);
  }
  const { message, history, guidance, outputSchema } = question;
  const { agent, timeZone, metadata } = run;
  const asked = { tenant, userId, sessionId, agent, timeZone, metadata, history, guidance, outputSchema };
  const repeated = await gateway.runs.ask({ ...asked, content: runId, rehearsed: { rehearsal, message } }, attendance);

  const [before, after] = [runView(original), runView(repeated)];
  const [callsBefore, callsAfter] = [calls.map(callView), callsIn(repeated.entries).map(callView)];
  const made = (views: CallView[]): string => canonicalJson(views.map((call) => [call.name, call.arguments]));
  return {
    original: maskedRun(mask, before),
    original_calls: mask(callsBefore),
    rerun: maskedRun(mask, after),
    rerun_calls: mask(callsAfter),
    same_answer: before.content !== null && before.content === after.content,
    same_calls: made(callsBefore) === made(callsAfter),
  };
}

/** The conversation and the variables as they were when the run began. */
async function pastOf(
  store: Store,
  { record, run, entries }: RunState,
  question: QuestionEntry,
): Promise<Pick<Rehearsal, 'earlier' | 'state' | 'versions'>> {
  const { versions } = record;
  if (question.history) return { versions };
  const [key, end] = [keyOf(run.id), run.from ?? 0];
  let { state } = question.rehearsal ?? {};
  let [log, logStart]: [Entry[], number] = [[], 0];
  let goal: Entry | undefined;
  const summarise = (upTo: number): void => void ([log, logStart] = [log.slice(upTo - logStart), upTo]);
  for (let from = 0; from < end; from += entriesPerRead) {
    for (const entry of (await store.readLog(key, from, Math.min(from + entriesPerRead, end))).map(readEntry)) {
      goal ??= entry;
      log.push(entry);
      if (entry.kind === 'summary') summarise(entry.upTo);
      if (entry.kind === 'result' && entry.state) state = withVariables(state, entry.state);
    }
  }
  const own = entries.filter((entry) => entry.kind === 'summary');
  for (const { upTo } of own) summarise(upTo);
  const opening = logStart > 0 ? openingOf({ ...absentSession(key), record, goal, log: [...log, ...own] }) : [];
  return {
    earlier: question.rehearsal?.earlier ?? [...opening, ...turnsOf(log).flatMap(turnMessages)],
    state,
    versions,
  };
}
