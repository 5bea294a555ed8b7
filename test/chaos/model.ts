import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Answer, chunk, openStream, startUpstream } from '../support/upstream.js';
import type { Script } from './plan.js';
import type { Random } from './random.js';
import type { Tally } from './tally.js';

export const answerTo = (id: string, earlierTurns: number) => `Done with ${id} after ${earlierTurns} earlier turns.`;

/** They tell the model which of a script's calls are its own. */
export const instructions = {
  whole: 'Follow the script.',
  even: 'Make every other call of the script, from the first.',
  odd: 'Make every other call of the script, from the second.',
  none: 'Make no call.',
  delegate: 'Hand the script to another agent.',
};

function shareOf(script: Script, system: string): Script['steps'] {
  if (system === instructions.whole) return script.steps;
  const place = [instructions.even, instructions.odd].indexOf(system);
  const own = script.steps.flat().filter((_call, index) => index % 2 === place);
  return script.steps.map((step) => step.filter((call) => own.includes(call)));
}

/** The gateway adds a note on the time to each question, and joins one that got no answer to the next. */
function questionsIn(messages: any[]): string[] {
  return messages.flatMap(({ role, content }) => (role === 'user' ? (content.match(/^\{.*/gm) ?? []) : []));
}

/** Depends on the conversation alone, so a step that the gateway lost is asked for again. */
function nextMove(messages: any[], script: Script): Answer {
  const { id, insists } = script;
  const system = messages[0].content;
  const turn = messages.slice(messages.findLastIndex(({ role }) => role === 'user'));
  const made = turn.flatMap((message) => message.tool_calls ?? []);
  const resultsOf = (callId: string): string[] =>
    made
      .filter((call) => JSON.parse(call.function.arguments).id === callId)
      .map((call) => turn.find((message) => message.tool_call_id === call.id).content);

  if (system === instructions.delegate && made.length === 0)
    return { calls: [{ name: 'orders', arguments: { input: JSON.stringify(script) } }] };
  for (const step of shareOf(script, system)) {
    const calls = step.filter(({ name, arguments: { id } }) => {
      const results = resultsOf(id);
      if (results.length !== 1) return results.length === 0;
      return insists && name === 'refund' && /may have taken effect|^Not run/.test(results[0]!);
    });
    if (calls.length > 0) return { calls };
  }
  return { text: answerTo(id, questionsIn(messages).length - 1) };
}

export async function startModel(random: Random, tally: Tally) {
  const model = {
    /** The percentage of calls that fail. */
    trouble: 0,
    /** No call is answered while this is pending. */
    gate: Promise.resolve(),
    /** Emits a turn's id at each call, with the name of the replica that made it. */
    calls: new EventEmitter(),
  };
  const upstream = await startUpstream(async ({ messages, stream }, request, response) => {
    upstream.requests.length = 0;
    const script: Script = JSON.parse(questionsIn(messages).at(-1)!);
    model.calls.emit(script.id, request.headers['x-replica']);
    await sleep(script.slow ? 300 : random.between(5, 80));
    await model.gate;
    if (!random.percent(model.trouble)) return nextMove(messages, script);

    const failure = random.pick(['500', '429', 'reset', ...(stream ? ['cut stream', 'cut stream'] : [])]);
    tally.count(`model failures: ${failure}`);
    if (/^\d/.test(failure)) return { status: Number(failure) };
    if (failure === 'cut stream') openStream(response, chunk({ content: 'This answer will never ' }));
    await sleep(10);
    response.destroy();
  });
  return Object.assign(model, { url: upstream.url, invalidHistories: upstream.violations, close: upstream.close });
}
