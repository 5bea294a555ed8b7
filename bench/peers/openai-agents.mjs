// OpenAI Agents SDK behind Fastify, with a minimal Session on a Redis list.
import { apiKey, baseURL, instructions, maxSteps, modelName, orderTool } from './common.mjs';
import { Agent, OpenAIProvider, Runner, setTraceProcessors, setTracingDisabled, tool } from '@openai/agents';
import { serve } from './fastify-routes.mjs';
import { append, keyOf, load, redis } from './redis-list.mjs';

setTracingDisabled(true);
setTraceProcessors([]);

const sessionOf = (sessionId) => ({
  getSessionId: async () => sessionId,
  getItems: (limit) => load(sessionId, limit),
  addItems: (items) => append(sessionId, items),
  popItem: async () => JSON.parse(await redis.rpop(keyOf(sessionId))) ?? undefined,
  clearSession: async () => void (await redis.del(keyOf(sessionId))),
});

const agent = new Agent({
  name: 'support',
  instructions,
  model: modelName,
  tools: [
    tool({
      name: orderTool.name,
      description: orderTool.description,
      parameters: orderTool.schema,
      execute: orderTool.run,
    }),
  ],
});
const runner = new Runner({
  modelProvider: new OpenAIProvider({ baseURL, apiKey, useResponses: false }),
  tracingDisabled: true,
});
const run = ({ sessionId, content, signal }, stream) =>
  runner.run(agent, content, { session: sessionOf(sessionId), maxTurns: maxSteps, signal, stream });

await serve({
  answer: async (turn) => (await run(turn, false)).finalOutput,
  async *stream(turn) {
    const result = await run(turn, true);
    for await (const event of result) {
      if (event.type === 'raw_model_stream_event' && event.data.type === 'output_text_delta') yield event.data.delta;
    }
    await result.completed;
  },
});
