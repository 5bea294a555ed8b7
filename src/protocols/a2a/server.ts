import { A2A_PROTOCOL_VERSION } from '@a2a-js/sdk';
import {
  A2A_ERROR_CODE,
  A2AError,
  PushNotificationNotSupportedError,
  RequestMalformedError,
  TaskNotFoundError,
  toJsonRpcError,
  UnsupportedOperationError,
  VersionNotSupportedError,
} from '@a2a-js/sdk/errors';
import { GatewayError } from '../../core/errors.js';
import { isObject } from '../../core/json.js';
import { NotWaiting } from '../../runs/session/admission.js';
import type { Call } from './call.js';
import { cardFor } from './card.js';
import { errorReply, type RequestId, requestIds, resultReply } from './json-rpc.js';
import { sendMessage, sendStreamingMessage } from './messages.js';
import { cancelTask, getTask, listTasks, subscribeToTask } from './tasks.js';

export { discover } from './card.js';

/** Resolves to its result, or to nothing when it has streamed. */
type Method = (call: Call, params: Record<string, unknown>) => unknown;

const noPush: Method = () => {
  throw new PushNotificationNotSupportedError("Subscribe to the task, or use the gateway's own webhooks.");
};

const methods = new Map<string, Method>([
  ['SendMessage', sendMessage],
  ['SendStreamingMessage', sendStreamingMessage],
  ['GetTask', getTask],
  ['ListTasks', listTasks],
  ['CancelTask', cancelTask],
  ['SubscribeToTask', subscribeToTask],
  ['GetExtendedAgentCard', cardFor],
  ['CreateTaskPushNotificationConfig', noPush],
  ['GetTaskPushNotificationConfig', noPush],
  ['ListTaskPushNotificationConfigs', noPush],
  ['DeleteTaskPushNotificationConfig', noPush],
]);

const isId = (id: unknown): id is RequestId => id === null || ['string', 'number', 'bigint'].includes(typeof id);

/** No version means 0.3, but only a method such as `message/send` really is of that version. */
function checkVersion(version: string | undefined, method: string): void {
  if (version === undefined ? !method.includes('/') : /^1\.0(?:\.\d+)?$/.test(version)) return;
  throw new VersionNotSupportedError(`This server speaks A2A ${A2A_PROTOCOL_VERSION} only.`);
}

/** The errors that A2A has its own codes for. Any other is left to the filter, and keeps its HTTP status. */
function protocolError(error: unknown): A2AError {
  if (error instanceof A2AError) return error;
  if (error instanceof NotWaiting) {
    return new UnsupportedOperationError('That task does not wait for input. Send the message without its taskId.');
  }
  if (error instanceof GatewayError && error.error === 'run_not_found') return new TaskNotFoundError();
  throw error;
}

/**
 * Answers one JSON-RPC request with the reply's text, or with nothing when it has streamed. The SDK's own request
 * handler is not used: it keeps tasks and their events in one process, and here any replica must answer.
 */
export async function serve(call: Call, body: unknown): Promise<string | undefined> {
  const { exchange } = call;
  const { jsonrpc, id, method: name, params = {} } = isObject(body) ? body : {};
  if (isId(id)) requestIds.set(exchange, id);
  if (jsonrpc !== '2.0' || typeof name !== 'string' || !isId(id)) {
    const message = 'Send one JSON-RPC 2.0 request, with jsonrpc, id and method.';
    return errorReply(exchange, { code: A2A_ERROR_CODE.INVALID_REQUEST, message });
  }
  try {
    checkVersion(exchange.header('a2a-version'), name);
    const method = methods.get(name);
    if (!method) {
      const message = `There is no such method. The methods are: ${[...methods.keys()].join(', ')}.`;
      return errorReply(exchange, { code: A2A_ERROR_CODE.METHOD_NOT_FOUND, message });
    }
    if (!isObject(params)) throw new RequestMalformedError('params must be an object.');
    const result = await method(call, params);
    return result === undefined ? undefined : resultReply(exchange, result);
  } catch (error) {
    if (exchange.outgoing.headersSent) throw error;
    return errorReply(exchange, toJsonRpcError(protocolError(error)));
  }
}
