import type { AgentOutput, ReplyFunction, Turn } from '../core/turn.js';
import { cosine, wordSimilarity } from './similarity.js';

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
  const [previous, latest = []] = rounds.slice(-2);
  if (!previous || rounds.length < 2) return false;
  if (!embedding) return latest.every((text, seat) => wordSimilarity(text, previous[seat] ?? '') >= threshold);
  const vectors = await turn.embed(embedding, [...previous, ...latest]);
  return latest.every((_text, seat) => cosine(vectors[seat] ?? [], vectors[previous.length + seat] ?? []) >= threshold);
}

async function argue(turn: Turn, settings: Debate, rounds: string[][]): Promise<string> {
  const { agents, maxRounds, doneSignal } = settings;
  for (let number = 1; ; number++) {
    const round: string[] = [];
    rounds.push(round);
    for (const [seat, agent] of agents.entries()) {
      const cue = `[It is your turn, ${agent}. If nothing is left to dispute, end with ${doneSignal}]`;
      const { content } = await turn.ask(
        `round${number}-${seat + 1}`,
        agent,
        `${transcript(settings, turn.input, rounds)}\n\n${cue}`,
      );
      // Only at either end: a speaker who mentions the signal has not given it.
      const bare = content.trim().replace(/[\s.。*]+$/, '');
      const done = bare.endsWith(doneSignal) || bare.startsWith(doneSignal);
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
      : { content: rounds.flat().findLast(Boolean) ?? '' };
    return { ...answer, stopReason, metadata: { ...answer.metadata, rounds: rounds.length } };
  };
}
