import { runChaos } from '../chaos/chaos.js';

test('the chaos run notices a gateway that writes again after an unknown outcome, without an approval', async () => {
  const without = 'approval-after-unknown';
  const { violations } = await runChaos({ seed: 7, turns: 800, faults: 0, minutes: 6, without });

  expect(violations.map(({ kind }) => kind)).toContain('refund after an unknown one needed no approval');
}, 600_000);
