import { join } from 'node:path';
import { jwtSecret } from './dialects/users.mjs';
import { jvmPeer, pythonPeer } from './other-runtimes.mjs';

// The table's rows, and the goals that compare them.
//
// A row with a `peer` runs that file, or its `command`; any other runs the gateway, with its journal, spans, metrics,
// logs and an API key on.
//   environment   variables beside PORT, UPSTREAM_URL, REDIS_URL and DATA_DIR; undefined removes one
//   load          more arguments for load.mjs
//   protocol      asks by another protocol than the native one
//   broker        asks through RabbitMQ, which has no streams
//   guarded       checks credentials and limits, and is compared with the row `users`
//   exportsSpans  sends OTLP to the sink, which must then have seen every run
export const servers = {
  gateway: { title: 'agent-gateway, defaults' },
  idempotent: { title: 'agent-gateway, Idempotency-Key on every request', load: ['--idempotency-keys'] },
  otlp: { title: 'agent-gateway, OTLP export', exportsSpans: true },
  embedded: { title: 'agent-gateway, embedded store', environment: { REDIS_URL: undefined } },
  users: {
    title: 'agent-gateway, 256 users and a price',
    environment: { GATEWAY_CONFIG: join(import.meta.dirname, 'priced.yaml') },
    load: ['--dialect', 'dialects/users.mjs'],
  },
  access: {
    title: 'agent-gateway, the same with JWTs and limits',
    environment: { GATEWAY_CONFIG: join(import.meta.dirname, 'access.yaml'), JWT_SECRET: jwtSecret },
    load: ['--dialect', 'dialects/jwt.mjs'],
    guarded: true,
  },
  openai: { title: 'agent-gateway, OpenAI protocol', protocol: true, load: ['--dialect', 'dialects/openai.mjs'] },
  mcp: { title: 'agent-gateway, MCP 2026', protocol: true, load: ['--dialect', 'dialects/mcp.mjs'] },
  'mcp-2025': { title: 'agent-gateway, MCP 2025', protocol: true, load: ['--dialect', 'dialects/mcp-2025.mjs'] },
  a2a: { title: 'agent-gateway, A2A', protocol: true, load: ['--dialect', 'dialects/a2a.mjs'] },
  rabbitmq: { title: 'agent-gateway, RabbitMQ', protocol: true, broker: true },
  'plain-nest': { title: 'Hand-written Nest', peer: 'peers/plain-nest.mjs' },
  'ai-sdk': { title: 'Vercel AI SDK', peer: 'peers/ai-sdk.mjs' },
  'openai-agents': { title: 'OpenAI Agents', peer: 'peers/openai-agents.mjs' },
  langgraph: { title: 'LangGraph (SQLite)', peer: 'peers/langgraph.mjs' },
  mastra: { title: 'Mastra', peer: 'peers/mastra.mjs', load: ['--dialect', 'peers/mastra.dialect.mjs'] },
  'agentscope-java': { title: 'AgentScope-Java', ...jvmPeer('agentscope-java') },
  langchain4j: { title: 'LangChain4j', ...jvmPeer('langchain4j') },
  'agentscope-python': { title: "AgentScope's Python service", ...pythonPeer('agentscope-python') },
};

const compared = ['chat', 'tool', 'long', 'stream', 'paced'];
const frameworks = Object.keys(servers).filter((name) => servers[name].peer && name !== 'plain-nest');
const cpuOf = (results, workload) => results?.workloads[workload]?.cpu_ms_per_turn;

/** The least CPU of these rows, over this row's. */
const ratioTo = (names, workload) => (own, all) =>
  Math.min(...names.map((name) => cpuOf(all[name], workload) ?? Infinity)) / cpuOf(own, workload);

/** A framework that needs twice another's CPU on every workload. */
export const isOutrun = (name, all) =>
  frameworks.includes(name) &&
  Object.keys(all[name].workloads).every((one) => ratioTo(frameworks, one)(all[name], all) < 0.5);

const ratioToNative = (workload) => (own, all, row) =>
  row.protocol ? cpuOf(own, workload) / cpuOf(all.gateway, workload) : undefined;

/** Each is shown for every gateway row. `value` takes that row's results, all rows' and the row. */
export const goals = [
  ...compared.flatMap((workload) => [
    { title: `Fastest framework ÷ this, ${workload}`, value: ratioTo(frameworks, workload), atLeast: 2, digits: 2 },
    { title: `Mastra ÷ this, ${workload}`, value: ratioTo(['mastra'], workload), atLeast: 10, digits: 1 },
    {
      title: `Hand-written Nest ÷ this, ${workload}`,
      value: ratioTo(['plain-nest'], workload),
      atLeast: workload === 'stream' ? 2 : 1.5,
      digits: 2,
    },
  ]),
  { title: 'this ÷ native, tool', value: ratioToNative('tool'), atMost: 1.5, digits: 2 },
  { title: 'this ÷ native, stream', value: ratioToNative('stream'), atMost: 1.5, digits: 2 },
  {
    title: 'this ÷ unguarded, tool',
    value: (own, all, row) => (row.guarded ? cpuOf(own, 'tool') / cpuOf(all.users, 'tool') : undefined),
    atMost: 1.15,
    digits: 2,
  },
  { title: 'idle MB', value: (own) => own.idleMb, atMost: 160, digits: 0 },
  { title: 'stored bytes per turn', value: (own) => own.storedBytes, atMost: 2048, digits: 0 },
];
