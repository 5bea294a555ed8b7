import type { Command } from './command.js';

export const defaultCommand = 'serve';

const role = { value: 'role', description: 'knowledge: the retrieval service alone. Default: gateway' };

export const commands: Readonly<Record<string, Command>> = {
  serve: {
    summary: 'Run the gateway, and reload its configuration when that changes (the default)',
    options: { role },
    load: () => import('./serve.js'),
  },
  init: {
    summary: 'Write gateway.yaml and .env for a new gateway. Nothing is overwritten',
    operands: ['[directory]'],
    options: { openapi: { value: 'url-or-file', description: "Start from a service's OpenAPI or Swagger document" } },
    load: () => import('./init/init.js'),
  },
  check: {
    summary: 'Check the configuration as start-up would, also beside a running gateway',
    options: {
      connect: { description: 'Also reach each model (with a few tokens), each tool source and Redis' },
      role,
    },
    load: () => import('./check/check.js'),
  },
  chat: {
    summary: 'Talk to an agent through a running gateway',
    operands: ['[agent]'],
    options: {
      url: { value: 'url', description: "The gateway's address. Default: from HOST and PORT" },
      key: { value: 'key', description: 'An API key or a JWT. Default: GATEWAY_API_KEY' },
      session: { value: 'id', description: 'Continue this session. Default: a new one' },
      user: { value: 'id', description: 'The user_id, for tools that bind it' },
    },
    load: () => import('./chat/chat.js'),
  },
  eval: {
    summary: 'Evaluate an agent on a JSON, JSON Lines or CSV file of cases, through a running gateway',
    operands: ['<file>'],
    options: {
      agent: { value: 'name', description: 'Default: the first agent' },
      threshold: { value: 'rate', description: 'Exit with 4 when accuracy is below this, such as 0.9 or 90%' },
      match: { value: 'how', description: 'auto (the default), exact, contains or judge' },
      judge: { value: 'model', description: 'The model that judges claims, and answers with --match judge' },
      compare: { value: 'id', description: 'Show what changed since this evaluation' },
      junit: { value: 'file', description: 'Also write the results as JUnit XML' },
      'run-writes': { description: 'Really run write tools that have no canned result' },
      concurrency: { value: 'count', description: 'Cases at once. Default: 4' },
      user: { value: 'id', description: 'The user_id of cases that name none' },
      url: { value: 'url', description: "The gateway's address. Default: from HOST and PORT" },
      key: { value: 'key', description: 'An API key or a JWT with the admin role. Default: GATEWAY_API_KEY' },
    },
    load: () => import('./eval/eval.js'),
  },
  ingest: {
    summary: 'Upload files and folders to a knowledge base, or with no path synchronise it with its source',
    operands: ['<base>', '[paths...]'],
    options: {
      url: { value: 'url', description: "The gateway's address. Default: from HOST and PORT" },
      key: { value: 'key', description: 'An API key or a JWT with the role admin. Default: GATEWAY_API_KEY' },
    },
    load: () => import('./ingest/ingest.js'),
  },
  schema: {
    summary: 'Print the JSON Schema of gateway.yaml, for editors',
    load: () => import('./schema/schema.js'),
  },
};
