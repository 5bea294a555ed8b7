import type { CallToolRequest, CallToolResult } from '@modelcontextprotocol/server';
import type { Exchange } from '../../api/http/exchange.js';
import { logRefusal } from '../../api/refusal-log.js';
import { GatewayError } from '../../core/errors.js';
import type { Listener } from '../../core/events.js';
import type { AgentGateway } from '../../gateway.js';
import { readTraceContext } from '../../observability/index.js';
import { replyOf } from '../../runs/asking/run-error.js';
import { failureOf, queryOf, resultOf } from './tools.js';

/** A call that is over sooner is spared the write that lets a cancellation find it. */
const cancellableAfterMs = 250;

export interface ToolCall {
  readonly id: string | number;
  readonly params: CallToolRequest['params'];
  /** From 2026 on, a client cancels by closing the connection. Before, it sends a notification. */
  readonly modern: boolean;
  readonly listener?: Listener;
}

/** A request's id is unique only within its client, which the session header tells from the others. */
export function callName(exchange: Exchange, id: unknown): (string | undefined)[] | undefined {
  const client = exchange.header('mcp-session-id');
  if (client === undefined) return undefined;
  const { tenant, userId } = exchange.viewer();
  return ['mcp', tenant, userId, client, typeof id, String(id)];
}

/** Asks the agent. Whatever goes wrong is a result that the calling model can read. */
export async function callAgent(gateway: AgentGateway, exchange: Exchange, call: ToolCall): Promise<CallToolResult> {
  const { runs, logger, metrics } = gateway;
  const { name, arguments: args = {}, _meta: { traceparent, tracestate } = {} } = call.params;
  if (typeof traceparent === 'string') {
    exchange.trace = readTraceContext(traceparent, typeof tracestate === 'string' ? tracestate : undefined);
  }
  const { traceId } = exchange.trace;
  const notCancelled = (error: unknown): void => logger.warn({ trace_id: traceId, err: error }, 'call not cancelled');
  let timer: NodeJS.Timeout | undefined;
  try {
    const query = queryOf(exchange, name, args);
    const attendance = exchange.attend({ listener: call.listener });
    attendance.onAdmitted = (runId) => {
      clearTimeout(timer);
      if (call.modern) {
        attendance.onLeave = () => void runs.abandon(runId).catch(notCancelled);
        if (attendance.left) attendance.onLeave();
      } else {
        const known = callName(exchange, call.id);
        timer =
          known && setTimeout(() => void runs.meetCancellation(known, runId).catch(notCancelled), cancellableAfterMs);
      }
    };
    return resultOf(replyOf(await runs.ask(query, attendance)), query);
  } catch (thrown) {
    const error = GatewayError.from(thrown);
    logRefusal(logger, 'request', error, { trace_id: traceId, tenant: exchange.principal?.tenant });
    metrics.refused(error.error);
    return failureOf(error, traceId);
  } finally {
    clearTimeout(timer);
  }
}
