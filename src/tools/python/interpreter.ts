import type * as Monty from '@pydantic/monty';

export interface Job {
  readonly code: string;
  readonly timeMs: number;
  readonly memoryBytes: number;
  /** The characters that are kept of each stream. */
  readonly output: number;
}

export interface Outcome {
  readonly status: 'success' | 'error' | 'timeout';
  readonly stdout: string;
  readonly stderr: string;
}

// These functions reach the sandbox's process as source text, so they can use nothing else of this module.

/**
 * Runs on a thread of its own. Monty checks its limits between operations, so this ends one that overruns,
 * also when the gateway is no longer there to do it.
 */
function watch({ timeMs, memoryBytes }: Job): void {
  const deadline = performance.now() + timeMs + 2000;
  // Monty counts the program's data, not what the allocator and a value being built take.
  const ceiling = process.memoryUsage.rss() + 2 * memoryBytes + 64 * 1024 * 1024;
  setInterval(() => {
    const limit = process.memoryUsage.rss() > ceiling ? 'memory' : performance.now() > deadline && 'time';
    if (!limit) return;
    process.getBuiltinModule('node:fs').writeSync(2, `over the limit of ${limit}`);
    process.kill(process.pid, 'SIGKILL');
  }, 10);
  process.getBuiltinModule('node:worker_threads').parentPort?.postMessage('watching');
}

/** Monty is given no mount and no function of the host, and has no other way out. */
function interpret(monty: typeof Monty, { code, timeMs, memoryBytes, output }: Job): Outcome {
  const half = Math.ceil(output / 2);
  const ends = () => {
    let [head, tail, length] = ['', '', 0];
    return {
      add(text: string) {
        length += text.length;
        const room = half - head.length;
        head += text.slice(0, room);
        tail += text.slice(room);
        if (tail.length > 2 * half) tail = tail.slice(-half);
      },
      text() {
        const gap = length > 2 * half ? `\n[${length - 2 * half} characters left out]\n` : '';
        return (head + gap + tail.slice(-half)).toWellFormed();
      },
    };
  };
  const [stdout, stderr] = [ends(), ends()];
  let status: Outcome['status'] = 'success';
  try {
    new monty.Monty(code, { inputs: ['__name__'] }).run({
      inputs: { __name__: '__main__' },
      limits: { maxDurationSecs: timeMs / 1000, maxMemory: memoryBytes },
      printCallback: (_stream: string, text: string) => stdout.add(text),
    });
  } catch (error) {
    if (!(error instanceof monty.MontyError)) throw error;
    status = error.message.startsWith('TimeoutError: time limit exceeded') ? 'timeout' : 'error';
    // A syntax error has a traceback too, though its type does not say so.
    stderr.add((error as Monty.MontyRuntimeError).display('traceback'));
  }
  return { status, stdout: stdout.text(), stderr: stderr.text() };
}

/** For `node --eval`, with Monty's URL as its argument. It reads a `Job` and writes an `Outcome`, both as JSON. */
export const interpreterSource = `
  import { once } from 'node:events';
  import { json } from 'node:stream/consumers';
  import { Worker } from 'node:worker_threads';
  const [monty, job] = await Promise.all([import(process.argv[1]), json(process.stdin)]);
  const watcher = new Worker(${JSON.stringify(`(${String(watch)})(require('node:worker_threads').workerData)`)}, {
    eval: true, execArgv: [], workerData: job,
  });
  await once(watcher, 'message');
  process.stdout.write(JSON.stringify((${String(interpret)})(monty, job)), () => process.exit());
`;
