import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { backOffMs } from '../../resilience/waiting.js';
import { ObservedFailure } from '../failures.js';
import { type Call, read, type Service } from './service.js';

const polling = { firstMs: 250, maxMs: 5000 };
const cancelTimeoutMs = 5000;
/** In any other status, such as SUSPENDED, the task may still be done and billed. */
const endings = ['SUCCEEDED', 'FAILED', 'CANCELED', 'UNKNOWN'];

const reason = { code: z.string().optional(), message: z.string().optional() };
const item = z.object({ url: z.string().optional(), transcription_url: z.string().optional(), ...reason });
const submitted = z.object({ output: z.object({ task_id: z.string().regex(/^[\w-]+$/) }) });
const polled = z.object({
  output: z.object({ task_status: z.string(), results: z.array(item).default([]), ...reason }),
});

/** Has its address if it worked, and else the reason. */
export type TaskItem = z.output<typeof item>;

async function outcome(
  service: Service,
  path: string,
  signal: AbortSignal,
): Promise<z.output<typeof polled>['output']> {
  for (let polls = 0; ; polls++) {
    await sleep(backOffMs(polls, polling), undefined, { signal });
    const body = await service.ask('GET', path, signal);
    const output = body && read(polled, body).output;
    if (output && endings.includes(output.task_status)) return output;
  }
}

/** Submits a task and waits for its items. A task succeeds when any one of them does. */
export async function runTask(
  service: Service,
  order: { readonly path: string; readonly body: Record<string, unknown> },
  call: Call,
): Promise<TaskItem[]> {
  const reply = await service.order({ ...order, headers: { 'x-dashscope-async': 'enable' } }, call);
  const path = `/api/v1/tasks/${read(submitted, reply).output.task_id}`;
  const {
    task_status: status,
    results,
    ...task
  } = await outcome(service, path, call.signal).catch((cause: unknown) => {
    // This saves the price of a task that has not begun. One that has cannot be cancelled.
    service.ask('POST', `${path}/cancel`, AbortSignal.timeout(cancelTimeoutMs)).catch(() => undefined);
    throw cause instanceof ObservedFailure ? Object.assign(cause, { outcomeUnknown: true }) : cause;
  });
  if (status === 'SUCCEEDED' && results.length) return results;
  throw service.failure(
    [task, ...results].find(({ code }) => code) ?? { code: status, message: 'There is no result.' },
  );
}
