import { executionAsyncResource } from 'node:async_hooks';
import { setFlagsFromString } from 'node:v8';

const crowdedRuns = 500;
const kept: object[] = [];

/** Fits V8's collector to a server. Only the command does this: a host application's process is its own. */
export async function tuneHeap(running: () => number): Promise<void> {
  // V8 would take the objects of requests in flight for long-lived ones, and make all later ones in the old generation.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // Once a collection finds no object of `nextTick` alive, V8 makes all later ones the slow way, several for each token.
  process.nextTick(() => kept.push(executionAsyncResource()));
  growSlowlyWhenCrowded(running);
  await releaseStartUpMemory();
}

/**
 * V8 lets garbage grow to three times the live heap before it collects. That saves CPU while little is alive, and wastes
 * hundreds of megabytes once thousands of streams are.
 */
function growSlowlyWhenCrowded(running: () => number): void {
  let crowded = false;
  const check = (): void => {
    if (crowded === running() > crowdedRuns) return;
    crowded = !crowded;
    setFlagsFromString(`--heap-growing-percent=${crowded ? 10 : 0}`);
  };
  setInterval(check, 250).unref();
}

/** Loading leaves some 50 MB of garbage, which an idle process would keep. Only this collection also shrinks the heap. */
async function releaseStartUpMemory(): Promise<void> {
  if (!process.features.inspector) return;
  const { Session } = await import('node:inspector/promises');
  // A session within the process: no port is opened.
  const session = new Session();
  session.connect();
  await session.post('HeapProfiler.collectGarbage');
  session.disconnect();
}
