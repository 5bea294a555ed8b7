import type { Attributes } from '@opentelemetry/api';
import type { Span, SpanOutcome } from '../core/tracing.js';

/** A model chooses tool names, call ids and its own name, so nothing else bounds them. */
const short = (text: string): string => text.slice(0, 128);

export function spanName({ operation, scope }: Span): string {
  switch (operation.kind) {
    case 'agent':
      return `invoke_agent ${scope.agent}`;
    case 'model':
      return `${operation.task ?? 'chat'} ${operation.model}`;
    case 'format':
      return `format ${operation.model}`;
    case 'tool':
      return `execute_tool ${short(operation.tool)}`;
    case 'retrieval':
      return `retrieval ${operation.base}`;
  }
}

/** OpenTelemetry's GenAI attributes, and ours under `agent_gateway`. None holds content. */
export function spanAttributes({ operation, scope }: Span, outcome: SpanOutcome): Attributes {
  // Backends such as Langfuse add up a session's and a user's cost from each span's own attributes.
  const attributes: Attributes = { 'gen_ai.conversation.id': scope.sessionId };
  if (scope.userId !== undefined) attributes['user.id'] = scope.userId;
  const { error, status, usage, responseModel, firstTokenMs } = outcome;

  switch (operation.kind) {
    case 'agent':
      attributes['gen_ai.operation.name'] = 'invoke_agent';
      attributes['gen_ai.agent.name'] = scope.agent;
      attributes['agent_gateway.tenant'] = scope.tenant;
      attributes['agent_gateway.run.id'] = scope.runId;
      if (scope.rehearsal) attributes['agent_gateway.rehearsal'] = true;
      if (status) attributes['agent_gateway.status'] = status;
      break;
    case 'model':
      attributes['gen_ai.operation.name'] = operation.task ?? 'chat';
      attributes['gen_ai.provider.name'] = operation.provider;
      attributes['gen_ai.request.model'] = operation.model;
      if (operation.server) {
        const { hostname, port, protocol } = operation.server;
        attributes['server.address'] = hostname;
        attributes['server.port'] = Number(port) || (protocol === 'https:' ? 443 : 80);
      }
      if (responseModel) attributes['gen_ai.response.model'] = short(responseModel);
      if (status) attributes['gen_ai.response.finish_reasons'] = [status];
      if (firstTokenMs !== undefined) attributes['gen_ai.response.time_to_first_chunk'] = firstTokenMs / 1000;
      if (usage?.cost !== undefined) attributes['gen_ai.usage.cost'] = usage.cost;
      break;
    case 'tool':
      attributes['gen_ai.operation.name'] = 'execute_tool';
      attributes['gen_ai.agent.name'] = scope.agent;
      attributes['gen_ai.tool.name'] = short(operation.tool);
      attributes['gen_ai.tool.call.id'] = short(operation.callId);
      if (status) attributes['agent_gateway.status'] = status;
      break;
    case 'retrieval':
      attributes['gen_ai.operation.name'] = 'retrieval';
      attributes['gen_ai.data_source.id'] = operation.base;
      if (operation.topK) attributes['gen_ai.retrieval.top_k'] = operation.topK;
      break;
    case 'format':
      break;
  }

  if (usage) {
    attributes['gen_ai.usage.input_tokens'] = usage.inputTokens;
    attributes['gen_ai.usage.output_tokens'] = usage.outputTokens;
  }
  if (error) attributes['error.type'] = error;
  return attributes;
}
