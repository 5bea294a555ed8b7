import { Caller } from './caller.js';
import { planSession } from './plan.js';
import { Random } from './random.js';
import type { Stage } from './stage.js';

/** Keeps `width` sessions busy for as long as `wanted` says, adding each turn to `callers` as it starts. */
export async function sendTurns(stage: Stage, callers: Caller[], width: number, wanted: () => boolean) {
  let sessions = 0;
  await sideBySide(width, async () => {
    while (wanted()) {
      const session = `s${++sessions}`;
      for (const turns of planSession(new Random(stage.seed, session), session)) {
        if (!wanted()) return;
        const group = turns.map((turn) => new Caller(stage, turn));
        callers.push(...group);
        await Promise.all(group.map((caller) => caller.finish()));
      }
    }
  });
}

export async function sideBySide(width: number, work: () => Promise<void>) {
  await Promise.all(Array.from({ length: width }, work));
}
