import { execFile } from 'node:child_process';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import pLimit, { type LimitFunction } from 'p-limit';
import type { SandboxSettings } from '../../config/builtin-tool-schema.js';
import { ObservedFailure, Outage } from '../failures.js';
import { interpreterSource, type Job, type Outcome } from './interpreter.js';

const maxWaiting = 32;

/** The outcome of a process that was ended by a signal, and took the program's output with it. */
function ended(lastWords: string): Outcome {
  const [, limit] = /over the limit of (time|memory)/.exec(lastWords) ?? [];
  const reason =
    limit === 'time'
      ? 'TimeoutError: time limit exceeded'
      : limit === 'memory'
        ? 'MemoryError: memory limit exceeded'
        : 'The interpreter crashed. Write the program another way';
  return { status: limit === 'time' ? 'timeout' : 'error', stdout: '', stderr: `${reason}. What it printed is lost.` };
}

/** Runs each program in a process of its own, so that neither its work nor its crash is the gateway's. */
export class Sandbox {
  private readonly limit: LimitFunction;

  constructor(private readonly settings: SandboxSettings) {
    this.limit = pLimit(settings.concurrency);
  }

  async run(code: string, signal: AbortSignal): Promise<Outcome> {
    const { time: timeMs, memory: memoryBytes, output } = this.settings;
    if (this.limit.pendingCount >= maxWaiting) {
      const cause = new Error(`${maxWaiting} programs are waiting. Raise sandbox.concurrency`);
      throw new ObservedFailure('The sandbox is busy, so the program was not run. Try again later.', { cause });
    }
    return this.limit(() => this.spawn({ code, timeMs, memoryBytes, output }, signal));
  }

  private spawn(job: Job, signal: AbortSignal): Promise<Outcome> {
    signal.throwIfAborted();
    const monty = pathToFileURL(createRequire(import.meta.url).resolve('@pydantic/monty')).href;
    const command = ['--input-type=module', '--eval', interpreterSource, monty];
    const options = { env: {}, signal, killSignal: 'SIGKILL', maxBuffer: Infinity } as const;
    return new Promise((resolve, reject) => {
      const child = execFile(process.execPath, command, options, (error, stdout, stderr) => {
        if (signal.aborted) reject(signal.reason as Error);
        else if (!error) resolve(JSON.parse(stdout) as Outcome);
        else if (error.signal || stderr.includes('over the limit')) resolve(ended(stderr));
        else {
          const detail = /^\w*Error: .{0,200}/m.exec(stderr)?.[0] ?? String(error.code);
          reject(new Outage('The sandbox failed.', { cause: new Error(`The Python sandbox failed: ${detail}`) }));
        }
      });
      // A process that ends before it has read this is reported above.
      child.stdin?.on('error', () => undefined).end(JSON.stringify(job));
    });
  }
}
