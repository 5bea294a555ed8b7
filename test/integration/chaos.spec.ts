import { runChaos } from '../chaos/chaos.js';
import { hasRedis } from '../support/redis.js';

(hasRedis ? describe : describe.skip)('a short chaos run', () => {
  it('breaks no promise', async () => {
    const { violations, counts } = await runChaos({ seed: 7, turns: 500, faults: 20, minutes: 6 });

    expect(violations).toEqual([]);
    expect(counts['runs recovered after a lapsed lease']).toBeGreaterThan(0);
    expect(counts['retries that joined their run']).toBeGreaterThan(0);
    expect(counts['decisions: agent branches']).toBeGreaterThan(0);
    expect(counts['decisions: agent manager']).toBeGreaterThan(0);
    expect(counts['refund results: unknown']).toBeGreaterThan(0);
  }, 600_000);
});
