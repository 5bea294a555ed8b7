import { type Message, type Part, Role, SendMessageRequest } from '@a2a-js/sdk';
import { PushNotificationNotSupportedError, RequestMalformedError } from '@a2a-js/sdk/errors';
import { queryOf } from '../../api/dto/query.js';
import { DecisionDto, QueryDto } from '../../api/dto/requests.js';
import { bodyTooLarge, maxBodyBytes } from '../../api/http/json-body.js';
import { Valid } from '../../api/http/validation.pipe.js';
import { isObject, stringifyJson } from '../../core/json.js';
import type { Attendance } from '../../runs/asking/attendance.js';
import { depthRule } from '../../runs/asking/query-rules.js';
import { readNumberedId } from '../../runs/ids.js';
import type { RunState } from '../../runs/session/session.js';
import { runView } from '../../runs/views/run.js';
import { allow, type Call, checkHistoryLength, read } from './call.js';
import { defaultSkill } from './card.js';
import { TaskStream } from './task-stream.js';
import { taskWithHistory } from './views.js';

const validQuery = new Valid(QueryDto);
const validDecision = new Valid(DecisionDto);

type Sending = SendMessageRequest & { readonly message: Message };

function sendingOf(params: Record<string, unknown>): Sending {
  const request = read(SendMessageRequest, params);
  const { message, configuration } = request;
  if (!message?.messageId) throw new RequestMalformedError('message and its messageId are required.');
  if (message.role !== Role.ROLE_USER) throw new RequestMalformedError('message.role must be ROLE_USER.');
  if (message.parts.length === 0) throw new RequestMalformedError('message.parts must hold at least one part.');
  // The SDK would turn an object into the words "[object Object]".
  const { parts, ...fields } = params.message as { parts: { text?: unknown }[] } & Record<string, unknown>;
  if (
    [fields.messageId, fields.contextId, ...parts.map(({ text }) => text)].some((one) => one && typeof one === 'object')
  ) {
    throw new RequestMalformedError("messageId, contextId and a part's text must be text.");
  }
  if (configuration?.taskPushNotificationConfig) throw new PushNotificationNotSupportedError();
  checkHistoryLength(configuration?.historyLength);
  return { ...request, message };
}

function wordsOf({ content }: Part): string[] {
  if (content?.$case === 'text') return [content.value];
  if (content?.$case === 'data') {
    const problem = depthRule(content.value);
    if (problem) throw new RequestMalformedError(`A part's data ${problem}.`);
    return [stringifyJson(content.value)];
  }
  if (content) return [];
  throw new RequestMalformedError('A part must have text, data, raw or url.');
}

function filesOf({ content, filename: name, mediaType }: Part): object[] {
  if (content?.$case === 'raw') return [{ data: content.value, name, media_type: mediaType }];
  return content?.$case === 'url' ? [{ url: content.value, name, media_type: mediaType }] : [];
}

async function ask(call: Call, sending: Sending, attendance: Attendance, background?: boolean): Promise<RunState> {
  const { gateway, exchange } = call;
  const { messageId, contextId, taskId, parts } = sending.message;
  allow(call, 'invoke');
  const given: Record<string, unknown> = { ...sending.metadata, ...sending.message.metadata };
  const { skill, user_id, time_zone, output_schema, supersede, ...metadata } = given;
  const named = skill === defaultSkill ? undefined : skill;
  if (call.agent && (named ?? call.agent) !== call.agent) {
    throw new RequestMalformedError('The path and metadata.skill name different agents.');
  }
  const content = parts.flatMap(wordsOf).join('\n');
  // A data part has the key under which other protocols send media.
  if (content.length > maxBodyBytes) throw bodyTooLarge();
  const body = validQuery.transform({
    content,
    attachments: parts.flatMap(filesOf),
    session_id: contextId || undefined,
    agent: call.agent ?? named,
    metadata: Object.keys(metadata).length > 0 ? metadata : undefined,
    user_id,
    time_zone,
    output_schema,
    supersede,
  });
  const viewer = exchange.viewer(body.user_id);
  if (taskId) {
    const { record, run } = await gateway.reader.run(viewer, taskId);
    if (contextId && contextId !== record.id) throw new RequestMalformedError('That task belongs to another context.');
    body.session_id = record.id;
    body.agent = run.agent;
  }
  const manner = { idempotencyKey: messageId, background, continues: taskId || undefined };
  return gateway.runs.ask(queryOf(viewer, body, manner), attendance);
}

function decide(
  call: Call,
  { taskId }: Message,
  data: Record<string, unknown>,
  attendance: Attendance,
): Promise<RunState> {
  allow(call, 'approve');
  const { approval_id: id, ...fields } = data;
  const { decision, reason } = validDecision.transform(fields);
  if (typeof id !== 'string' || readNumberedId(id)?.runId !== taskId) {
    throw new RequestMalformedError("approval_id must be one of this task's pending ids.");
  }
  const verdict = decision === 'approve' ? 'approved' : 'denied';
  return call.gateway.runs.decide(call.exchange.overseer(), id, { verdict, reason }, attendance);
}

/** Only a data part decides an approval. Words never do, whatever they say. */
function deliver(call: Call, sending: Sending, attendance: Attendance, background?: boolean): Promise<RunState> {
  const { message } = sending;
  const decisions = message.parts.flatMap(({ content }) => {
    const data: unknown = content?.$case === 'data' && content.value;
    return message.taskId && isObject(data) && 'approval_id' in data ? [data] : [];
  });
  if (!decisions[0]) return ask(call, sending, attendance, background);
  if (decisions.length > 1) throw new RequestMalformedError('Send one decision per message.');
  return decide(call, message, decisions[0], attendance);
}

export async function sendMessage(call: Call, params: Record<string, unknown>): Promise<object> {
  const sending = sendingOf(params);
  const { returnImmediately, historyLength = 0 } = sending.configuration ?? {};
  const attendance = call.exchange.attend({ waitMs: returnImmediately ? 0 : undefined });
  const state = await deliver(call, sending, attendance, returnImmediately ? true : undefined);
  // Whoever only decided an approval may not read the conversation.
  return { task: taskWithHistory(state, attendance.asked ? historyLength : 0) };
}

export async function sendStreamingMessage(call: Call, params: Record<string, unknown>): Promise<undefined> {
  const sending = sendingOf(params);
  const stream = new TaskStream(call.exchange);
  stream.end(runView(await deliver(call, sending, stream.attendance)));
}
