// The hand-written baseline, all defaults: NestJS on Express, the openai SDK, a Redis list, opossum.
// Decorators are applied as function calls so that it runs without a build.
import { apiKey, baseURL, host, instructions, maxSteps, modelName, orderTool, port } from './common.mjs';
import 'reflect-metadata';
import { BadRequestException, Body, Controller, HttpCode, Inject, Injectable, Module, Post, Res } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import OpenAI from 'openai';
import CircuitBreaker from 'opossum';
import { z } from 'zod';
import { append, load } from './redis-list.mjs';

const { name, description, schema } = orderTool;
const tools = [{ type: 'function', function: { name, description, parameters: z.toJSONSchema(schema) } }];
const querySchema = z.object({ session_id: z.string().min(1), content: z.string().min(1) });

function validate(body) {
  const parsed = querySchema.safeParse(body);
  if (!parsed.success) throw new BadRequestException(z.prettifyError(parsed.error));
  return parsed.data;
}

class AgentService {
  openai = new OpenAI({ baseURL, apiKey });
  breaker = new CircuitBreaker((request, options) => this.openai.chat.completions.create(request, options));

  async run({ session_id, content }, { onDelta, signal } = {}) {
    const history = await load(session_id);
    const turn = [{ role: 'user', content }];
    for (let step = 0; step < maxSteps; step++) {
      const request = {
        model: modelName,
        messages: [{ role: 'system', content: instructions }, ...history, ...turn],
        tools,
      };
      const message = onDelta
        ? await this.streamed(request, onDelta, signal)
        : (await this.breaker.fire(request)).choices[0].message;
      turn.push(message);
      if (!message.tool_calls?.length) {
        await append(session_id, turn);
        return message.content;
      }
      for (const call of message.tool_calls) {
        const result = await orderTool.run(schema.parse(JSON.parse(call.function.arguments)));
        turn.push({ role: 'tool', tool_call_id: call.id, content: JSON.stringify(result) });
      }
    }
    throw new Error('Too many steps');
  }

  async streamed(request, onDelta, signal) {
    const message = { role: 'assistant', content: '' };
    for await (const chunk of await this.breaker.fire({ ...request, stream: true }, { signal })) {
      const delta = chunk.choices[0]?.delta;
      if (delta?.content) {
        message.content += delta.content;
        onDelta(delta.content);
      }
      for (const part of delta?.tool_calls ?? []) {
        message.tool_calls ??= [];
        message.tool_calls[part.index] ??= {
          id: part.id,
          type: 'function',
          function: { name: part.function.name, arguments: '' },
        };
        message.tool_calls[part.index].function.arguments += part.function.arguments ?? '';
      }
    }
    return message;
  }
}
Injectable()(AgentService);

class AgentController {
  constructor(agent) {
    this.agent = agent;
  }

  async query(body) {
    const query = validate(body);
    return { session_id: query.session_id, content: await this.agent.run(query) };
  }

  async stream(body, response) {
    const query = validate(body);
    const send = (event) => response.write(`data: ${JSON.stringify(event)}\n\n`);
    const controller = new AbortController();
    response.on('close', () => response.writableFinished || controller.abort());
    response.setHeader('content-type', 'text/event-stream');
    try {
      await this.agent.run(query, { onDelta: (text) => send({ type: 'delta', text }), signal: controller.signal });
      send({ type: 'done' });
    } catch (error) {
      send({ type: 'error', message: error.message });
    }
    response.end();
  }
}
const { prototype } = AgentController;
for (const route of ['query', 'stream']) {
  Body()(prototype, route, 0);
  for (const decorate of [Post(route), HttpCode(200)])
    decorate(prototype, route, Object.getOwnPropertyDescriptor(prototype, route));
}
Res()(prototype, 'stream', 1);
Inject(AgentService)(AgentController, undefined, 0);
Controller('agent')(AgentController);

class AppModule {}
Module({ controllers: [AgentController], providers: [AgentService] })(AppModule);

const app = await NestFactory.create(AppModule, { logger: ['error', 'warn'] });
await app.listen(port, host);
