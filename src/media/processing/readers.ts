import { type ChildProcess, fork } from 'node:child_process';
import { getPriority, setPriority } from 'node:os';
import pLimit from 'p-limit';
import { GatewayError } from '../../core/errors.js';
import { boundedQueue } from './queue.js';
import type { Jobs, Reply } from './reader-process.js';
import { backgroundPriority, execArgv, program } from './reader-program.js';
import { tooLarge } from './refusals.js';

export interface ReaderLimits {
  readonly timeMs: number;
  readonly megabytes: number;
}

type Result<Job extends keyof Jobs> = Awaited<ReturnType<Jobs[Job]>>;
type Lane = 'foreground' | 'background';

const defaultLimits: ReaderLimits = { timeMs: 90_000, megabytes: 1024 };
/** A process of low priority gets little of a busy machine's time. */
const stepLimits: ReaderLimits = { ...defaultLimits, timeMs: 600_000 };
const idleMs = 30_000;

const queue = boundedQueue(2, 50);
const background = pLimit(2);
const idle = new Map<ChildProcess, { lane: Lane; timer: NodeJS.Timeout }>();

/** A process, not a thread: a thread's limits leave out WebAssembly and buffers, and its crash can be ours. */
function start(lane: Lane): ChildProcess {
  const reader = fork(program, {
    execArgv,
    // Parsers of strangers' files get no secrets, and what they print may quote a file.
    env: {},
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    serialization: 'advanced',
  });
  if (lane === 'background' && reader.pid) setPriority(reader.pid, Math.max(getPriority(), backgroundPriority));
  // A job's timer is what keeps the gateway's process alive.
  reader.unref();
  reader.channel?.unref();
  return reader.on('exit', () => dismiss(reader)).on('error', () => dismiss(reader));
}

function claim(reader: ChildProcess): ChildProcess {
  clearTimeout(idle.get(reader)?.timer);
  idle.delete(reader);
  return reader;
}

function take(lane: Lane): ChildProcess {
  return claim([...idle].findLast(([, waiting]) => waiting.lane === lane)?.[0] ?? start(lane));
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
      // Ctrl-C and service managers signal the whole group, which says nothing of the file.
      if (signal === 'SIGTERM' || signal === 'SIGINT')
        fail(new GatewayError('shutting_down', 'The reader was stopped. Try again.', { cause, retryAfterMs: 1000 }));
      else if (signal !== 'SIGKILL' && signal !== 'SIGABRT') fail(GatewayError.from(cause));
      else fail(tooLarge(`Reading the file takes more than ${megabytes} MB of memory. Send a part of it.`, cause));
    };
    const timer = setTimeout(() => {
      fail(tooLarge(`Reading the file takes longer than ${timeMs / 1000} s. Send a part of it.`));
    }, timeMs);
    if (reader.exitCode !== null || reader.signalCode) return exited(reader.exitCode, reader.signalCode);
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

/** Memory that one file left behind must not count against the next. */
function release(reader: ChildProcess, lane: Lane, { megabytes }: Reply, limits: ReaderLimits): void {
  if (megabytes > limits.megabytes / 2) dismiss(reader);
  else idle.set(reader, { lane, timer: setTimeout(dismiss, idleMs, reader).unref() });
}

function valueOf({ value, failure }: Reply): never {
  if (failure) throw new GatewayError(failure.error, failure.message, { cause: failure.cause });
  return value as never;
}

/** Runs one of the jobs of `reader-process.ts` apart from the gateway, under limits on time and memory. */
export function read<Job extends keyof Jobs>(
  job: Job,
  input: Parameters<Jobs[Job]>[0],
  limits = defaultLimits,
): Promise<Result<Job>> {
  return queue<Result<Job>>(async () => {
    const reader = take('foreground');
    const reply = await ask(reader, { job, input }, limits);
    release(reader, 'foreground', reply, limits);
    return valueOf(reply);
  });
}

/**
 * Reads a document of a knowledge base step by step, in a process of low priority that attachments never wait for.
 * The file crosses to it once, and the limits hold for each step.
 */
export async function* readInBackground(
  input: Parameters<Jobs['begin']>[0],
  signal: AbortSignal,
): AsyncGenerator<NonNullable<Result<'next'>>> {
  const leave = await new Promise<() => void>((enter) => void background(() => new Promise<void>(enter)));
  const reader = take('background');
  const stop = (): void => dismiss(reader);
  signal.addEventListener('abort', stop);
  let last: Reply | undefined;
  try {
    for (let request: object = { job: 'begin', input }; !last; request = { job: 'next' }) {
      signal.throwIfAborted();
      const reply = await ask(reader, request, stepLimits).finally(() => signal.throwIfAborted());
      if (reply.value) yield valueOf(reply);
      else last = reply;
    }
    valueOf(last);
  } finally {
    signal.removeEventListener('abort', stop);
    if (last) release(reader, 'background', last, stepLimits);
    else stop();
    leave();
  }
}
