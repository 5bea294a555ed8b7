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
    const messages = histories.get(caller.turn.session)!;
    const questions = messages.filter(({ role }) => role === 'user');
    const own = questions.filter(({ content }) => JSON.parse(content).id === id);
    for (const { run_id: runId } of own.slice(0, -1)) {
      const cause = lostReply(caller, runs.get(runId));
      if (!cause) tally.violation('turn duplicated', `${id}: ${runId}`);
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
    if (run.content !== answerTo(id, earlierTurns))
      tally.violation('turn did not see all earlier ones', `turn ${earlierTurns + 1} answered "${run.content}"`);
  }
  return repeats;
}

/**
 * The one gap in the net for keyless retries: the run was stored as answered while its caller was attached, and the
 * reply did not arrive. The same words are then a new turn. A 503 asks for the retry, so it excuses no second write.
 */
function lostReply({ turn, unanswered }: Caller, run: any) {
  if (turn.keyed || run?.status !== 'completed') return undefined;
  const finishedAt = Date.parse(run.finished_at);
  const cause = unanswered.find(({ from, to }) => from <= finishedAt && finishedAt <= to)?.cause;
  const wrote = run.tool_calls.some(({ name }: any) => name !== 'look_up');
  return wrote && cause !== 'left' && cause !== 'connection lost' ? undefined : cause;
}
