// Vercel AI SDK tool loop behind Fastify, history in a Redis list.
import { apiKey, baseURL, instructions, maxSteps, modelName, orderTool } from './common.mjs';
import { createOpenAI } from '@ai-sdk/openai';
import { ToolLoopAgent, isStepCount, tool } from 'ai';
import { serve } from './fastify-routes.mjs';
import { append, load } from './redis-list.mjs';

const agent = new ToolLoopAgent({
  model: createOpenAI({ baseURL, apiKey }).chat(modelName),
  instructions,
  tools: {
    [orderTool.name]: tool({
      description: orderTool.description,
      inputSchema: orderTool.schema,
      execute: orderTool.run,
    }),
  },
  stopWhen: isStepCount(maxSteps),
  telemetry: { isEnabled: false },
});

await serve({
  async answer({ sessionId, content, signal }) {
    const question = { role: 'user', content };
    const result = await agent.generate({ messages: [...(await load(sessionId)), question], abortSignal: signal });
    await append(sessionId, [question, ...result.responseMessages]);
    return result.text;
  },
  async *stream({ sessionId, content, signal }) {
    const question = { role: 'user', content };
    const result = await agent.stream({ messages: [...(await load(sessionId)), question], abortSignal: signal });
    for await (const part of result.fullStream) {
      if (part.type === 'text-delta') yield part.text;
      if (part.type === 'error') throw part.error;
    }
    await append(sessionId, [question, ...(await result.responseMessages)]);
  },
});
