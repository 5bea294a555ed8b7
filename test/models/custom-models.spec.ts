import { modelSchema } from '../../src/config/model-schema.js';
import { ConfigurationError, GatewayError } from '../../src/core/errors.js';
import { callsOf, textOf } from '../../src/core/messages.js';
import type { Model } from '../../src/core/model.js';
import { Models } from '../../src/models/models.js';
import { ScriptedModel } from '../../src/testing/index.js';
import { assistant, setUp, user } from './harness.js';

const withModel = (model: Model, main: object = {}) => setUp(() => ({ status: 500 }), main, {}, [model]);

describe("a user's own model", () => {
  const usage = { inputTokens: 1, outputTokens: 1 };
  const own = (generate: Model['generate']): Model => ({ name: 'own', contextWindow: 1000, generate });

  it('can be a fallback, is traced and fitted, and is heard without emitting', async () => {
    const model = own(async ({ messages }) => ({
      blocks: [{ type: 'text', text: `Saw ${JSON.stringify(messages).length < 3000 ? 'little' : 'all'}.` }],
      finish: 'stop',
      usage,
      model: 'whatever',
    }));
    const { listen, shown, spans } = await withModel(model, { fallback: ['own'] });
    const reply = await listen({ messages: [user('Hi'), assistant('x'.repeat(9000)), user('Now?')] });
    expect([reply.model, shown()]).toEqual(['own', 'Saw little.']);
    expect(spans.at(-1)!.span.operation).toMatchObject({ kind: 'model', model: 'own' });
  });

  it('is left behind on abort if it ignores the signal', async () => {
    const { ask } = await withModel(own(() => new Promise(() => {})));
    const controller = new AbortController();
    const asking = ask({ signal: controller.signal }, 'own');
    controller.abort('reason');
    await expect(asking).rejects.toBe('reason');
  });

  it('replaces the configured model of its name, and the fallback with it', async () => {
    const { ask, models, upstream, spare } = await withModel(
      new ScriptedModel('main', [new GatewayError('upstream_rejected', 'No.')]),
      { fallback: ['spare'] },
    );
    await expect(ask()).rejects.toThrow('No.');
    expect([...upstream.requests, ...spare.requests]).toEqual([]);
    expect(models.names).toEqual(['main', 'spare']);
  });

  it('is retried only when it says that it is unavailable', async () => {
    const cause = new Error('A bug');
    const model = new ScriptedModel('main', [new GatewayError('upstream_unavailable', 'Down.'), cause, 'Unused']);
    const { ask } = await withModel(model);
    await expect(ask()).rejects.toMatchObject({ error: 'internal_error', cause });
    expect(model.remaining).toBe(1);
  });

  it('stops start-up when a name is dangling or taken', () => {
    const logger = { debug() {}, info() {}, warn() {}, error() {} };
    const main = modelSchema.parse({ base_url: 'http://localhost', model: 'm', fallback: ['sapre'] });
    expect(() => new Models({ main }, [], logger)).toThrow(/"sapre" of model "main" does not exist/);
    const twin = new ScriptedModel('twin', []);
    expect(() => new Models({}, [twin, twin], logger)).toThrow(ConfigurationError);
  });
});

describe('ScriptedModel', () => {
  it('gives its replies in order, records the requests, and fails once past the end', async () => {
    const model = new ScriptedModel('main', [
      {
        toolCalls: [
          { name: 'f', arguments: { id: 12345678901234567890n } },
          { name: 'f', arguments: '{' },
        ],
      },
      ({ messages }) => `You said ${textOf(messages[0]!)}`,
    ]);
    const { ask, listen, deltas } = await withModel(model);
    expect(callsOf(await ask())).toMatchObject([
      { arguments: '{"id":12345678901234567890}' },
      { arguments: '{}', defect: expect.any(String) },
    ]);
    await listen();
    expect(deltas).toMatchObject([{ text: 'You ' }, { text: 'said ' }, { text: 'Hello?' }]);
    await expect(ask()).rejects.toThrow('ScriptedModel "main" was asked for reply 3; its script has 2.');
    expect(model.requests.map(({ instructions }) => instructions)).toEqual(['Help.', 'Help.', 'Help.']);
  });
});
