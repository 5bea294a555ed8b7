import { textOf } from '../core/messages.js';
import type { Destination, OnDropped } from './destination.js';
import { HourlyFiles } from './hourly-files.js';
import { genAiMessage } from './span-content.js';

const ignore = (): void => undefined;

/** `YYYY-MM-DD HH:MM:SS` by this machine's clock and zone. */
function localTime(now = new Date()): string {
  return new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace('T', ' ');
}

/** A line for each chat with a model and each run or stage of an agent, in agentUniverse's layout of monitor files. */
export function startMonitor(directory: string, keepMs: number, onDropped: OnDropped): Destination {
  const files = new HourlyFiles(directory, keepMs, (lines, cause) => onDropped('monitor', lines, cause));
  return {
    readsContent: true,
    close: () => files.close(),

    start({ operation, scope, traceId }) {
      if (operation.kind !== 'agent' && operation.kind !== 'model') return ignore;
      const started = performance.now();
      return ({ status, error, usage }, content) => {
        if (!content || 'result' in content) return;
        const { instructions, input, output } = content;
        const date = localTime();
        const hour = date.slice(0, 13).replace(' ', '-');
        const text = output ? textOf(output) : null;
        const facts = {
          trace_id: traceId,
          run_id: scope.runId,
          tenant: scope.tenant,
          session_id: scope.sessionId,
          user_id: scope.userId,
          agent: scope.agent,
          rehearsal: scope.rehearsal,
          status,
          error,
          input_tokens: usage?.inputTokens,
          output_tokens: usage?.outputTokens,
          cost: usage?.cost,
          duration_ms: Math.round(performance.now() - started),
        };
        if (operation.kind === 'agent') {
          const asked = { input: input.map((message) => textOf(message)).join('\n') };
          const record = { source: scope.agent, date, agent_input: asked, agent_output: { output: text }, ...facts };
          return files.append(`agent_invocation/agent_${scope.agent}_${hour}.jsonl`, JSON.stringify(record));
        }
        const kwargs = { instructions, messages: input.map((message) => genAiMessage(message)) };
        const reply = output && genAiMessage(output);
        const record = { source: `${operation.model}.call`, date, llm_input: { kwargs }, llm_output: text, reply };
        files.append(`llm_invocation/llm_${hour}.jsonl`, JSON.stringify({ ...record, ...facts }));
      };
    },
  };
}
