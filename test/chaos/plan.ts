import type { Random } from './random.js';

/** A refund above this needs an approval. */
export const approvalLimit = 500;

/** The stage of `branches` whose text is the run's answer. */
export const answeringStage = 'close';

export interface Call {
  name: 'look_up' | 'save_note' | 'refund';
  /** No two planned calls have the same id. */
  arguments: { id: string; amount?: number };
}

/** What a turn asks of the model. It is sent as the message. */
export interface Script {
  id: string;
  steps: Call[][];
  /** Try a refund a second time when the first did not clearly succeed. */
  insists?: boolean;
  /** Think for long enough that the caller can leave meanwhile. */
  slow?: boolean;
}

export interface Turn {
  session: string;
  script: Script;
  /** `branches` shares the calls between two parallel stages. `manager` hands them to an agent as its tool. */
  agent: 'orders' | 'branches' | 'manager';
  route: 'query' | 'stream' | 'runs';
  keyed: boolean;
  /** Gives up on an attempt after this long, and on each later one after twice as long. */
  patienceMs?: number;
  /** Hangs up once, while the model thinks. */
  leaves?: boolean;
}

export function plainTurn(session: string, id: string, ...steps: Call[][]): Turn {
  return { session, script: { id, steps }, agent: 'orders', route: 'query', keyed: true };
}

export const refund = (id: string, amount = 20): Call => ({ name: 'refund', arguments: { id, amount } });

function planCall(random: Random, id: string): Call {
  const name = random.pick(['look_up', 'look_up', 'save_note', 'refund', 'refund'] as const);
  return name === 'refund' ? refund(id, random.percent(20) ? approvalLimit + 1 : 20) : { name, arguments: { id } };
}

function planTurn(random: Random, session: string, id: string, keyed: boolean): Turn {
  const steps = Array.from({ length: random.pick([0, 1, 1, 1, 2]) }, (_, step) =>
    Array.from({ length: random.pick([1, 1, 2, 3]) }, (_, place) => planCall(random, `${id}.${step}.${place}`)),
  );
  const impatient = random.percent(20);
  // Without a key, a request that a frozen replica reads after its retry was answered would rightly be a new turn.
  const leaves = impatient && !keyed;
  return {
    session,
    script: { id, steps, insists: random.percent(50), slow: leaves },
    route: random.pick(keyed ? (['query', 'query', 'stream', 'runs'] as const) : (['query', 'stream'] as const)),
    keyed,
    patienceMs: impatient && keyed ? random.between(20, 400) : undefined,
    leaves,
    agent: random.pick(['orders', 'orders', 'orders', 'branches', 'manager'] as const),
  };
}

/** A session's turns, in groups that are sent at once. The net for keyless retries covers only the latest turn. */
export function planSession(random: Random, session: string): Turn[][] {
  const keyed = random.percent(70);
  return Array.from({ length: random.between(2, 8) }, (_, group) =>
    Array.from({ length: keyed ? random.pick([1, 1, 1, 2, 3]) : 1 }, (_, place) =>
      planTurn(random, session, `${session}-t${group}${'abc'[place]}`, keyed),
    ),
  );
}
