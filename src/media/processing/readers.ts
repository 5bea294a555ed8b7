import { type ChildProcess, fork } from 'node:child_process';
import { GatewayError } from '../../core/errors.js';
import { boundedQueue } from './queue.js';
import type { Jobs, Reply } from './reader-process.js';
import { execArgv, program } from './reader-program.js';
import { tooLarge } from './refusals.js';

export interface ReaderLimits {
  readonly timeMs: number;
  readonly megabytes: number;
}

type Result<Job extends keyof Jobs> = Awaited<ReturnType<Jobs[Job]>>;

const defaultLimits: ReaderLimits = { timeMs: 90_000, megabytes: 1024 };
const idleMs = 30_000;

const queue = boundedQueue(2, 50);
const idle = new Map<ChildProcess, NodeJS.Timeout>();

/** A process, not a thread: a thread's limits leave out WebAssembly and buffers, and its crash can be ours. */
function start(): ChildProcess {
  const reader = fork(program, {
    execArgv,
    // Parsers of strangers' files get no secrets, and what they print may quote a file.
    env: {},
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    serialization: 'advanced',
  });
  // A job's timer is what keeps the gateway's process alive.
  reader.unref();
  reader.channel?.unref();
  return reader.on('exit', () => dismiss(reader)).on('error', () => dismiss(reader));
}

function claim(reader: ChildProcess): ChildProcess {
  clearTimeout(idle.get(reader));
  idle.delete(reader);
  return reader;
}

function dismiss(reader: ChildProcess): void {
  claim(reader).kill('SIGKILL');
}

function ask(reader: ChildProcess, request: object, { timeMs, megabytes }: ReaderLimits): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const fail = (error: Error): void => {
      clearTimeout(timer);
      dismiss(reader);
      reject(error);
    };
    const exited = (code: number | null, signal: string | null): void => {
      const cause = new Error(`The reader process ended with ${signal ?? String(code)}`);
      if (signal !== 'SIGKILL' && signal !== 'SIGABRT') fail(GatewayError.from(cause));
      else fail(tooLarge(`Reading the file takes more than ${megabytes} MB of memory. Send a part of it.`, cause));
    };
    const timer = setTimeout(() => {
      fail(tooLarge(`Reading the file takes longer than ${timeMs / 1000} s. Send a part of it.`));
    }, timeMs);
    reader.once('exit', exited).once('error', fail);
    reader.once('message', (reply: Reply) => {
      clearTimeout(timer);
      reader.off('exit', exited).off('error', fail);
      resolve(reply);
    });
    // A send fails when the process has ended, and its exit says why.
    reader.send({ ...request, megabytes }, () => undefined);
  });
}

/** Runs one of the jobs of `reader-process.ts` apart from the gateway, under limits on time and memory. */
export function read<Job extends keyof Jobs>(
  job: Job,
  input: Parameters<Jobs[Job]>[0],
  limits = defaultLimits,
): Promise<Result<Job>> {
  return queue<Result<Job>>(async () => {
    const reader = claim([...idle.keys()].pop() ?? start());
    const { value, failure, megabytes } = await ask(reader, { job, input }, limits);
    // Memory that one file left behind must not count against the next.
    if (megabytes > limits.megabytes / 2) dismiss(reader);
    else idle.set(reader, setTimeout(dismiss, idleMs, reader).unref());
    if (failure) throw new GatewayError(failure.error, failure.message, { cause: failure.cause });
    return value as never;
  });
}
