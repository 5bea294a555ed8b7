import { canonicalJson, parseJson } from '../../core/json.js';
import { type Call, callsAt } from '../../core/loop.js';
import { resultText } from '../../tools/result-text.js';
import { includes, type Rehearsal, type ScriptedResult } from '../journal/rehearsal.js';
import type { Scope } from '../agents/scope.js';
import { needsPerson, type PreparedCall } from './approval.js';
import { askUser } from './ask-user.js';
import type { Outcome, ToolResult } from './outcome.js';

const missing: ToolResult = {
  status: 'not_run',
  text: 'Not run: there is no recorded result for this call.',
  provenance: 'missing',
};
const unanswered: ToolResult = {
  status: 'not_run',
  text: 'The user cannot answer this way now. End your turn, with the question as your reply.',
  provenance: 'simulated',
};
const unapproved: ToolResult = {
  status: 'denied',
  text: 'Denied: this call needs an approval, and nobody can give one.',
};
const simulated: ToolResult = { status: 'ok', text: resultText(undefined), provenance: 'simulated' };

/** Takes the place of approvals in a rehearsal. No call waits, and none reaches its tool unless `live` allows it. */
export function rehearsed(
  scope: Scope,
  rehearsal: Rehearsal,
  prepare: (call: Call) => PreparedCall | ToolResult,
  run: (call: PreparedCall) => Promise<ToolResult>,
): (call: Call) => Outcome {
  const { kind, live } = rehearsal;
  return async (unprepared) => {
    const call = prepare(unprepared);
    if (!('tool' in call)) return call;
    const result = scripted(scope, rehearsal, call);
    if (result) return { ...result, provenance: kind };
    if (call.tool === askUser) return unanswered;
    const runs = !call.tool.personal && (live === 'all' || (live === 'reads' && call.tool.effect === 'read'));
    if (!runs) return kind === 'recorded' ? missing : simulated;
    return needsPerson(scope, call) ? unapproved : { ...(await run(call)), provenance: 'live' };
  };
}

/** What is looked up before the first step. Knowledge is searched unless the script has it; memories never are. */
export function rehearsedLookUp(
  { kind, live, script }: Rehearsal,
  { step, tool, args }: PreparedCall,
): ToolResult | undefined {
  if (kind === 'recorded' && live !== 'none' && !tool.personal) return undefined;
  const found = script.find((one) =>
    kind === 'recorded' ? one.step === step : one.tool === tool.name && includes(args, one.arguments),
  );
  if (found) return { ...found.result, provenance: kind };
  return tool.personal ? { ...simulated, text: 'You remember nothing of this user.' } : undefined;
}

/** The script's results for a call: the first that fits it, and those for the very same arguments. */
function resultsFor({ kind, script }: Rehearsal, { block }: Call): ScriptedResult[] {
  const ofTool = script.filter(({ tool, step }) => tool === block.name && step === undefined);
  // A question is never worded the same way twice.
  if (kind === 'recorded' && block.name === askUser.name) return ofTool;
  const args = parseJson(block.arguments);
  const wanted = kind === 'recorded' ? args : ofTool.find((one) => includes(args, one.arguments))?.arguments;
  const text = canonicalJson(wanted ?? null);
  return ofTool.filter((one) => canonicalJson(one.arguments) === text);
}

/** A repeated call gets the next result. The journal does the counting, so a recovered run counts alike. */
function scripted({ attempt }: Scope, rehearsal: Rehearsal, call: PreparedCall): ToolResult | undefined {
  const { step, block, tool } = call;
  const results = resultsFor(rehearsal, call);
  // One recorded refund is no record of a second.
  const repeats = rehearsal.kind === 'canned' || (tool.effect !== 'write' && tool !== askUser);
  if (results.length <= (repeats ? 1 : 0)) return results[0]?.result;
  const calls = attempt.journal.entries.flatMap((entry) =>
    entry.kind === 'reply' ? callsAt(entry.step, entry.message) : [],
  );
  const position = calls
    .filter((other) => other.block.name === block.name && resultsFor(rehearsal, other)[0] === results[0])
    .findIndex((other) => other.step === step);
  return (results[position] ?? (repeats ? results.at(-1) : undefined))?.result;
}
