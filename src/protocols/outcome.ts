import type { PauseView, RunView } from '../runs/views/run.js';

/** The agent's question as one text, when the session's next message would answer it. */
export function questionOf({ pending }: RunView): string | undefined {
  const [first] = pending;
  if (!first || pending.some(({ kind }) => kind === 'approval')) return undefined;
  return [first.question, ...(first.options ?? []).map((option) => `- ${option}`)].join('\n');
}

/** Why a run that has neither ended nor asked a question has no answer yet. */
export function delayOf({ run_id: runId, pending }: RunView): string {
  const describe = ({ tool, id }: PauseView): string => `${tool} (POST /approvals/${id})`;
  const approvals = pending.filter(({ kind }) => kind === 'approval').map(describe);
  const cause =
    approvals.length > 0
      ? `A person has to approve or deny the call of ${approvals.join(' and ')}`
      : 'An earlier turn of this session waits for a person';
  return `There is no answer yet. ${cause}. The run then goes on, and GET /runs/${runId} has its answer.`;
}
