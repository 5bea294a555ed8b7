// The program that readers.ts starts. It does one job at a time, and ends with its parent.
import { Worker } from 'node:worker_threads';
import { type ErrorName, GatewayError } from '../../core/errors.js';
import type { Step, StepsInput } from '../../knowledge/reading/steps.js';

let steps: AsyncGenerator<Step, undefined> | undefined;

const next = async (): Promise<Step | undefined> => (await steps?.next())?.value;

const jobs = {
  ocr: async (image: Buffer) => (await import('./ocr.js')).ocr(image),
  document: async ({ bytes, mediaType }: { bytes: Buffer; mediaType: string }) =>
    (await import('./documents/index.js')).readDocument(bytes, mediaType),
  begin: async (input: StepsInput) => {
    steps = (await import('../../knowledge/reading/steps.js')).stepsOf(input);
    return next();
  },
  next,
};

export type Jobs = typeof jobs;

interface Request {
  readonly job: keyof Jobs;
  readonly input: Parameters<Jobs['ocr']>[0] & Parameters<Jobs['document']>[0] & StepsInput;
  readonly megabytes: number;
}

export interface Reply {
  readonly value?: unknown;
  readonly failure?: { readonly error: ErrorName; readonly message: string; readonly cause?: Error };
  readonly megabytes: number;
}

// On a thread of its own, because a parser that is swallowing memory never yields.
const watchdog = new Worker(
  `let megabytes = Infinity;
   require('node:worker_threads').parentPort.on('message', (limit) => (megabytes = limit));
   const parent = process.ppid;
   setInterval(() => {
     if (process.memoryUsage.rss() > megabytes * 2 ** 20 || process.ppid !== parent) process.kill(process.pid, 'SIGKILL');
   }, 50);`,
  { eval: true, execArgv: [] },
);

function failure(thrown: unknown): Pick<Reply, 'failure'> {
  const { error, message, cause } = GatewayError.from(thrown);
  return { failure: { error, message, cause: cause instanceof Error ? cause : undefined } };
}

process.on('disconnect', () => process.exit());
process.on('message', ({ job, input, megabytes }: Request) => {
  watchdog.postMessage(megabytes);
  void jobs[job](input)
    .then((value) => ({ value }), failure)
    .then((outcome) => process.send?.({ ...outcome, megabytes: process.memoryUsage.rss() / 2 ** 20 } satisfies Reply));
});
