import { isDeepStrictEqual } from 'node:util';
import type { Caller } from './caller.js';
import { answerTo } from './model.js';
import type { Tally } from './tally.js';

/**
 * Holds what callers were told against the sessions' messages and the list of runs.
 * Returns, by turn, how often it was rightly run again.
 */
export function checkHistory(tally: Tally, callers: Caller[], histories: Map<string, any[]>, runs: Map<string, any>) {
  for (const [session, messages] of histories) {
    for (const { role, run_id: runId } of messages)
      if (role === 'user' && !runs.has(runId)) tally.violation('run not listed', `${runId} of ${session}`);
  }

  const repeats = new Map<string, number>();
  for (const caller of callers) {
    const { id } = caller.turn.script;
    const all = histories.get(caller.turn.session)!;
    const messages = all.filter(({ stage }) => stage === null);
    const questions = messages.filter(({ role }) => role === 'user');
    const own = questions.filter(({ content }) => JSON.parse(content).id === id);
    for (const { run_id: runId } of own.slice(0, -1)) {
      const cause = lostReply(caller, runs.get(runId));
      const evidence = { keyed: caller.turn.keyed, run: runs.get(runId)?.finished_at, attempts: caller.unanswered };
      if (!cause) tally.violation('turn duplicated', `${id}: ${runId} ${JSON.stringify(evidence)}`);
      else {
        tally.count(`keyless turns run again after a reply lost on its way: ${cause}`);
        repeats.set(id, (repeats.get(id) ?? 0) + 1);
      }
    }
    for (const runId of caller.runIds) {
      if (!own.some((question) => question.run_id === runId) && runs.get(runId)?.status !== 'cancelled')
        tally.violation('turn lost', `${id}: ${runId}`);
    }

    const { run } = caller;
    if (run?.status !== 'completed') continue;
    const earlierTurns = questions.findIndex((question) => question.run_id === run.run_id);
    const answers = messages
      .filter(({ role, run_id: runId, tool_calls: calls }) => role === 'assistant' && runId === run.run_id && !calls[0])
      .map(({ content }) => content);
    if (!isDeepStrictEqual(answers, [run.content]) || !isDeepStrictEqual(runs.get(run.run_id), run))
      tally.violation('answer lost or changed', `${id}: told "${run.content}", stored ${JSON.stringify(answers)}`);
    checkStages(tally, caller, all);
    if (run.content !== answerTo(id, earlierTurns))
      tally.violation('turn did not see all earlier ones', `turn ${earlierTurns + 1} answered "${run.content}"`);
  }
  return repeats;
}

const stagesOf = { orders: 0, branches: 3, manager: 1 };

/** Each stage of a completed run was asked once and answered once, and every planned call was made by one of them. */
function checkStages(tally: Tally, { run, turn }: Caller, history: any[]) {
  const messages = history.filter(({ run_id: runId }) => runId === run.run_id);
  const said = (name: string) =>
    messages
      .filter(({ stage, role, tool_calls: calls }) => stage === name && role !== 'tool' && !calls[0])
      .map(({ role }) => role);
  const once = run.steps.filter(
    ({ name, status }: any) => status === 'completed' && String(said(name)) === 'user,assistant',
  );
  tally.count('stages of completed runs', run.steps.length);
  if (run.steps.length !== stagesOf[turn.agent] || once.length !== run.steps.length)
    tally.violation('stage lost or repeated', `${turn.script.id}: ${run.run_id}`);
  const made = messages.flatMap(({ tool_calls: calls }) => calls.map((call: any) => call.arguments.id));
  for (const call of turn.script.steps.flat())
    if (!made.includes(call.arguments.id)) tally.violation('planned call not made', call.arguments.id);
}

/**
 * The one gap in the net for keyless retries: the run was stored as answered while its caller was attached, and the
 * reply did not arrive. The same words are then a new turn. A 503 asks for the retry, so it excuses no second write.
 */
function lostReply({ turn, unanswered }: Caller, run: any) {
  if (turn.keyed || run?.status !== 'completed') return undefined;
  const finishedAt = Date.parse(run.finished_at);
  const cause = unanswered.find(({ from, to }) => from <= finishedAt && finishedAt <= to)?.cause;
  const wrote = run.tool_calls.some(({ name }: any) => name === 'save_note' || name === 'refund');
  // A retry that finds the run finished has its reply noted first too, when the run wrote nothing.
  const last = unanswered.at(-1);
  if (!cause && !wrote && last?.cause === 'connection lost' && finishedAt <= last.from) return last.cause;
  return wrote && cause !== 'left' && cause !== 'connection lost' ? undefined : cause;
}
