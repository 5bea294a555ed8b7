import { modelSchema } from '../../src/config/model-schema.js';
import type { Delta } from '../../src/core/events.js';
import { callsOf, resultMessage, type Block, type Message } from '../../src/core/messages.js';
import type { Model, ModelReply, ModelRequest } from '../../src/core/model.js';
import { Span, type SpanOutcome } from '../../src/core/tracing.js';
import { Models } from '../../src/models/models.js';
import { event, openStream, startUpstream, type Handler } from '../support/upstream.js';

const open: { close(): Promise<void> }[] = [];

afterEach(async () => {
  for (const resource of open.splice(0)) await resource.close();
});

export const tools = [{ name: 'lookup', description: 'Looks up.', parameters: { type: 'object' } }];

export const user = (text: string): Message => ({
  role: 'user',
  sender: 'user',
  receiver: 'agent',
  blocks: [{ type: 'text', text }],
});

export const assistant = (content: string | readonly Block[], model = 'main'): Message => ({
  role: 'assistant',
  sender: 'agent',
  receiver: 'user',
  blocks: typeof content === 'string' ? [{ type: 'text', text: content }] : content,
  metadata: { model },
});

/** A reply as the loop stores it, with a result for each call. */
export const stored = (reply: Pick<ModelReply, 'blocks' | 'model'>, result = 'done'): Message[] => [
  assistant(reply.blocks, reply.model),
  ...callsOf(reply).map((call) => resultMessage(call, 'agent', 'ok', result)),
];

export const toolStep = (id: string, result = 'done', model = 'main') =>
  stored({ model, blocks: [{ type: 'tool_call', id, name: 'lookup', arguments: '{}' }] }, result);

/** A handler that streams exactly these events and closes. */
export const streams =
  (...events: string[]): Handler =>
  (_body, _request, response) =>
    void openStream(response, ...events).end();

export const done = event('[DONE]');

export const hangs: Handler = () => undefined;

export function inOrder(...handlers: Handler[]): Handler {
  return (...given) => (handlers.length > 1 ? handlers.shift()! : handlers[0]!)(...given);
}

export async function until(condition: () => unknown) {
  while (!condition()) await new Promise((resolve) => setTimeout(resolve, 5));
}

/** Two upstreams, `main` and `spare`, without retries or a fallback unless the settings ask for them. */
export async function setUp(handler: Handler, main: object = {}, spare: object = {}, custom: Model[] = []) {
  const upstream = await startUpstream(handler);
  const spareUpstream = await startUpstream(() => 'From the spare.');
  const logs: { level: string; fields: any; message: string }[] = [];
  const log = (level: string) => (fields: any, message: string) => void logs.push({ level, fields, message });
  const models = new Models(
    {
      main: modelSchema.parse({ base_url: upstream.url, model: 'main-model', retries: 0, ...main }),
      spare: modelSchema.parse({ base_url: spareUpstream.url, model: 'spare-model', retries: 0, ...spare }),
    },
    custom,
    { debug: log('debug'), info: log('info'), warn: log('warn'), error: log('error') },
  );
  open.push(models, upstream, spareUpstream);

  const spans: { span: Span; outcome: SpanOutcome }[] = [];
  const tracer = { start: (span: Span) => (outcome: SpanOutcome) => void spans.push({ span, outcome }) };
  const scope = { tenant: 'default', sessionId: 'session', runId: 'run', agent: 'agent' };
  const span = new Span(tracer, scope, { kind: 'agent' }, { traceId: 'a'.repeat(32), sampled: true });
  const deltas: Delta[] = [];

  const ask = (request: Partial<ModelRequest> = {}, name = 'main') =>
    models.get(name)!.generate({
      instructions: 'Help.',
      messages: [user('Hello?')],
      tools,
      signal: new AbortController().signal,
      deadline: Date.now() + 60_000,
      span,
      ...request,
    });
  const listen = (request: Partial<ModelRequest> = {}) => ask({ emit: (delta) => deltas.push(delta), ...request });
  /** What a listener has on screen. */
  const shown = (type = 'text.delta') =>
    deltas.reduce(
      (all, delta) => (delta.type === 'text.reset' ? '' : delta.type === type ? all + delta.text : all),
      '',
    );

  return { upstream, spare: spareUpstream, models, ask, listen, deltas, shown, logs, spans };
}
