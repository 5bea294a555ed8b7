import { startRedis } from '../support/redis.js';
import { audit } from './audit.js';
import type { Caller } from './caller.js';
import { injectFaults, steadyTrouble } from './faults.js';
import { startStage } from './stage.js';
import { sendTurns } from './workload.js';

const leaseMs = 1000;
const sessionsAtOnce = 48;

export interface ChaosOptions {
  seed: number;
  /** The run goes on until it has had at least this many of both. */
  turns: number;
  faults: number;
  /** No turn or fault starts later than this. */
  minutes: number;
  without?: string;
  log?: string;
  onProgress?: (turns: number, faults: number) => void;
}

export async function runChaos({ seed, turns, faults, minutes, without, log, onProgress }: ChaosOptions) {
  const redis = await startRedis({ persistent: true });
  try {
    const stage = await startStage({ redisUrl: redis.url, replicas: 3, leaseMs, seed, without, log });
    try {
      const { tally, model, backend } = stage;
      const deadline = Date.now() + minutes * 60_000;
      const callers: Caller[] = [];
      let striking = true;
      model.trouble = backend.trouble = steadyTrouble;
      const sending = sendTurns(stage, callers, sessionsAtOnce, () => striking);
      const struck = await injectFaults(stage, redis, (struck) => {
        onProgress?.(callers.length, struck);
        return (struck < faults || callers.length < turns) && Date.now() < deadline;
      }).finally(() => (striking = false));
      model.trouble = backend.trouble = 0;
      await sending;

      if (struck < faults || callers.length < turns)
        tally.violation('out of time', `only ${callers.length} turns and ${struck} faults in ${minutes} minutes`);
      tally.count('faults', struck);
      tally.count('turns', callers.length);
      for (const { turn, run } of callers) {
        tally.count(`turns: /agent/${turn.route} ${turn.keyed ? 'with' : 'without'} a key`);
        tally.count(`turns: agent ${turn.agent}`);
        tally.count(`outcomes: ${run?.error?.error ?? run?.status ?? 'none'}`);
      }
      await audit(stage, callers);
      return tally;
    } finally {
      await stage.close();
    }
  } finally {
    await redis.close();
  }
}
