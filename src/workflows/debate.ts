import { GatewayError } from '../core/errors.js';
import type { AgentOutput, ReplyFunction, Turn } from '../core/turn.js';
import { dotProduct, wordSimilarity } from './similarity.js';

/** Each round's statements, in the order of the agents. */
export type Rounds = readonly (readonly string[])[];

export interface Debate {
  readonly agents: readonly string[];
  readonly maxRounds: number;
  readonly doneSignal: string;
  readonly judge?: string;
  readonly threshold: number;
  readonly embedding?: string;
  /** Takes the place of the similarity. */
  readonly converged?: (rounds: Rounds) => unknown;
}

function transcript({ agents }: Debate, topic: string, rounds: Rounds): string {
  const statements = rounds.flatMap((round, number) =>
    round.map((text, seat) => `[Round ${number + 1}, ${agents[seat] ?? ''}]\n${text}`),
  );
  return [topic, ...statements].join('\n\n');
}

/** Every agent has said much the same as in the round before. */
async function hasConverged(turn: Turn, { converged, embedding, threshold }: Debate, rounds: Rounds): Promise<boolean> {
  if (converged) return (await converged(rounds)) === true;
  const [previous, latest] = rounds.slice(-2);
  if (!previous || !latest) return false;
  const vectors = embedding ? await turn.embed(embedding, [...previous, ...latest]).catch(unlessTooLong) : undefined;
  const similarity = (text: string, seat: number): number =>
    vectors ? dotProduct(vectors[seat], vectors[previous.length + seat]) : wordSimilarity(text, previous[seat] ?? '');
  return latest.every((text, seat) => similarity(text, seat) >= threshold);
}

/** Statements that are too long for the embedding model are compared by their words. */
function unlessTooLong(error: unknown): undefined {
  if (GatewayError.from(error).error !== 'context_overflow') throw error;
}

/** Only at either end, but for emphasis and a full stop: a speaker who mentions the signal has not given it. */
function givesSignal(statement: string, signal: string): boolean {
  const [first, last] = [statement.indexOf(signal), statement.lastIndexOf(signal)];
  if (first < 0) return false;
  return [statement.slice(0, first), statement.slice(last + signal.length)].some((rest) => /^[\s.。*]*$/.test(rest));
}

async function argue(turn: Turn, settings: Debate, rounds: string[][]): Promise<string> {
  const { agents, maxRounds, doneSignal } = settings;
  for (let number = 1; ; number++) {
    const round: string[] = [];
    rounds.push(round);
    for (const [seat, agent] of agents.entries()) {
      // The opening speaker has nothing to dispute, and would end the debate before it began.
      const offer = number + seat > 1 ? ` If nothing is left to dispute, end with ${doneSignal}` : '';
      const cue = `${transcript(settings, turn.input, rounds)}\n\n[It is your turn, ${agent}.${offer}]`;
      const { content } = await turn.ask(`round${number}-${seat + 1}`, agent, cue);
      const done = givesSignal(content, doneSignal);
      round.push(done ? content.replaceAll(doneSignal, '').trim() : content);
      if (done) return 'done_signal';
    }
    if (await turn.step(`round${number}:converged`, () => hasConverged(turn, settings, rounds))) return 'converged';
    if (number >= maxRounds) return 'max_rounds';
  }
}

/** The agents speak in turn, each seeing all that was said. The answer is the judge's, or else the last statement. */
export function debate(settings: Debate): ReplyFunction {
  return async (turn) => {
    const rounds: string[][] = [];
    const stopReason = await argue(turn, settings, rounds);
    const verdict = `${transcript(settings, turn.input, rounds)}\n\n[The debate is over. Give your verdict.]`;
    const answer: AgentOutput = settings.judge
      ? await turn.ask('judge', settings.judge, verdict, { outputSchema: turn.outputSchema })
      : { content: rounds.flat().findLast((text) => /[^\s.。*]/.test(text)) ?? '' };
    return { ...answer, stopReason, metadata: { ...answer.metadata, rounds: rounds.length } };
  };
}
