import { setTimeout as sleep } from 'node:timers/promises';
import { rssMb } from '../usage.mjs';
import { atRate, collectable, openStage } from './stage.mjs';

async function peakMbDuring({ gateway }, work) {
  let peak = 0;
  const sampler = setInterval(() => (peak = Math.max(peak, rssMb(gateway.pid))), 100);
  await work();
  clearInterval(sampler);
  return Math.round(peak);
}

/** 5,000 streams, opened at 100 a second, each with a tool call and then a word every five seconds for 50 seconds. */
export async function openStreams() {
  const rows = [];
  for (const store of ['redis', 'embedded']) {
    const stage = await openStage({ store });
    let [open, mostOpen, whole] = [0, 0, 0];
    const peakMb = await peakMbDuring(stage, () =>
      atRate(100, 50, async () => {
        const { body } = await stage.send('/agent/stream', 'where is order 12345 words=10 pace=5000');
        mostOpen = Math.max(mostOpen, ++open);
        if (/run\.finished[^]*"status":"completed".*proof:1:shipped( word){9}/.test(await body.text())) whole++;
        open--;
      }),
    );
    rows.push({ Store: store, 'Open at once': mostOpen, 'Whole answers': whole, 'Peak MB (≤ 500)': peakMb });
    await stage.close();
  }
  return rows;
}

/** Callers who ask for 500 KB and never read it, in waves. */
export async function slowReaders() {
  const stage = await openStage({ nodeOptions: collectable });
  const rows = [];
  for (let wave = 1; wave <= 4; wave++) {
    await atRate(3, 10, async () => {
      const { body } = await stage.send('/agent/stream', 'where is order 12345 words=100000');
      body.on('error', () => undefined);
    });
    await sleep(3000);
    rows.push({ 'Stalled readers so far': wave * 30, 'Live MB': await stage.liveMb() });
  }
  await stage.close();
  return rows;
}
