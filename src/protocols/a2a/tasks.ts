import { setTimeout as sleep } from 'node:timers/promises';
import { CancelTaskRequest, GetTaskRequest, ListTasksRequest, SubscribeToTaskRequest, TaskState } from '@a2a-js/sdk';
import { RequestMalformedError, TaskNotCancelableError, UnsupportedOperationError } from '@a2a-js/sdk/errors';
import { isFinished, runStatuses } from '../../runs/session/record.js';
import type { RunState } from '../../runs/session/session.js';
import { runView } from '../../runs/views/run.js';
import { allow, type Call, checkHistoryLength, checkWhole, read } from './call.js';
import { TaskStream } from './task-stream.js';
import { states, taskOf, taskWithHistory, timestampOf } from './views.js';

const defaultPageSize = 50;
const maxPageSize = 100;
/** How often a subscriber looks whether a person has answered. */
const pollMs = 500;

function find(call: Call, id: string): Promise<RunState> {
  allow(call, 'invoke', 'admin');
  if (!id) throw new RequestMalformedError("id is required: the task's id.");
  return call.gateway.reader.run(call.exchange.viewer(), id);
}

export async function getTask(call: Call, params: unknown): Promise<object> {
  const { id, historyLength } = read(GetTaskRequest, params);
  checkHistoryLength(historyLength);
  return taskWithHistory(await find(call, id), historyLength ?? Infinity);
}

export async function listTasks(call: Call, params: unknown): Promise<object> {
  allow(call, 'invoke', 'admin');
  const request = read(ListTasksRequest, params);
  const { pageSize = defaultPageSize, statusTimestampAfter, includeArtifacts } = request;
  checkWhole('pageSize', pageSize, 1, maxPageSize);
  checkHistoryLength(request.historyLength);
  const since = statusTimestampAfter === undefined ? 0 : Date.parse(statusTimestampAfter);
  if (Number.isNaN(since)) throw new RequestMalformedError('statusTimestampAfter must be a time in ISO 8601.');
  if (request.status === TaskState.UNRECOGNIZED) throw new RequestMalformedError('status must be a TASK_STATE_ name.');
  const status = runStatuses.find((name) => states[name] === request.status);
  // No task is ever in such a state.
  if (!status && request.status !== TaskState.TASK_STATE_UNSPECIFIED)
    return { tasks: [], nextPageToken: '', pageSize, totalSize: 0 };

  const { items, next_cursor: next } = await call.gateway.reader.runs(
    call.exchange.viewer(),
    { status, agent: call.agent, sessionId: request.contextId || undefined },
    { limit: pageSize, cursor: request.pageToken || undefined },
  );
  const tasks = items
    .filter((run) => Date.parse(timestampOf(run)) >= since)
    .sort((one, other) => timestampOf(other).localeCompare(timestampOf(one)))
    .map((run) => taskOf(run))
    .map((task) => ({ ...task, artifacts: includeArtifacts ? (task.artifacts ?? []) : undefined }));
  // The store does not count runs, so the total is a lower bound.
  return { tasks, nextPageToken: next ?? '', pageSize, totalSize: tasks.length + (next ? 1 : 0) };
}

export async function cancelTask(call: Call, params: unknown): Promise<object> {
  const { gateway, exchange } = call;
  const { run } = await find(call, read(CancelTaskRequest, params).id);
  if (isFinished(run)) throw new TaskNotCancelableError(`The task has already ended: it is ${run.status}.`);
  const ended = runView(await gateway.runs.cancel(exchange.viewer(), run.id, exchange.attend()));
  if (ended.status !== 'cancelled') throw new TaskNotCancelableError(`The task ended first: it is ${ended.status}.`);
  return taskOf(ended);
}

/** Follows a task to its end, also while it waits for a person. */
export async function subscribeToTask(call: Call, params: unknown): Promise<undefined> {
  const { gateway, exchange } = call;
  let state = await find(call, read(SubscribeToTaskRequest, params).id);
  if (isFinished(state.run)) throw new UnsupportedOperationError('The task has ended. Read it with GetTask.');
  const stream = new TaskStream(exchange);
  const { attendance } = stream;
  const standing = ({ record, run, entries }: RunState): string =>
    `${run.status} ${entries.length} ${record.runs[0]?.id}`;
  stream.begin(runView(state));

  while (!attendance.left && !isFinished(state.run)) {
    if (state.record.runs[0]?.status === 'waiting') {
      await attendance.wait(sleep(pollMs));
      if (gateway.runs.closed) throw gateway.runs.closed;
      const before = standing(state);
      state = await gateway.reader.run(exchange.viewer(), state.run.id);
      if (standing(state) === before) continue;
    } else state = await gateway.runs.attach(exchange.viewer(), state.run.id, attendance);
    if (!isFinished(state.run)) stream.update(runView(state));
  }
  stream.end(runView(state));
}
