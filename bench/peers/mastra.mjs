// Mastra's Fastify adapter and native routes, with Memory on its Redis store, which has no TTL.
// Drive it with mastra.dialect.mjs.
import {
  apiKey,
  baseURL,
  historyWindow,
  host,
  instructions,
  maxSteps,
  modelName,
  orderTool,
  port,
  redisUrl,
} from './common.mjs';
import { createOpenAI } from '@ai-sdk/openai';
import { Mastra } from '@mastra/core';
import { Agent } from '@mastra/core/agent';
import { createTool } from '@mastra/core/tools';
import { MastraServer } from '@mastra/fastify';
import { Memory } from '@mastra/memory';
import { RedisStore } from '@mastra/redis';
import Fastify from 'fastify';

const support = new Agent({
  id: 'support',
  name: 'support',
  instructions,
  model: createOpenAI({ baseURL, apiKey }).chat(modelName),
  tools: {
    [orderTool.name]: createTool({
      id: orderTool.name,
      description: orderTool.description,
      inputSchema: orderTool.schema,
      execute: orderTool.run,
    }),
  },
  memory: new Memory({ options: { lastMessages: historyWindow, generateTitle: false } }),
  defaultOptions: { maxSteps },
});

const mastra = new Mastra({
  agents: { support },
  storage: new RedisStore({ id: 'bench', connectionString: redisUrl }),
});
const app = Fastify();
await new MastraServer({ app, mastra }).init();
await app.listen({ host, port });
