import { unlessAborted } from './unless-aborted.js';

it('stops waiting whether the signal aborts before or after the work starts', async () => {
  const endless = new Promise(() => undefined);
  const later = new AbortController();
  const waits = [unlessAborted(endless, AbortSignal.abort('before')), unlessAborted(endless, later.signal)];
  later.abort('after');
  expect(await Promise.allSettled(waits)).toMatchObject([{ reason: 'before' }, { reason: 'after' }]);
}, 2000);
