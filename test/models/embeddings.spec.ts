import fc from 'fast-check';
import { withBudgets } from '../../src/access/budgeted-models.js';
import { Span } from '../../src/core/tracing.js';
import { spanName } from '../../src/observability/gen-ai-conventions.js';
import { Gate } from '../support/backend.js';
import { setUp } from './harness.js';

const numbered = (count: number) => Array.from({ length: count }, (_, index) => String(index));
/** The vector of a text that starts with n is [n, 1]. */
const numberOf = ([first, second]: Float32Array) => Math.round(first! / second!);
const itemsOf = (input: string[]) => input.map((text, index) => ({ index, embedding: [parseInt(text) || 0, 1] }));
const answer = (data: unknown) => ({ status: 200, body: { data, usage: { prompt_tokens: 7 } } });
const refusal = (message: string, status = 400) => ({ status, body: { error: { code: 'InvalidParameter', message } } });

async function embedding(handler = (input: string[]): any => answer(itemsOf(input)), settings: object = {}) {
  const rig = await setUp(() => 'Hello.', settings);
  const bodies: any[] = [];
  rig.upstream.embeddings = (body) => (bodies.push(body), handler(body.input));
  const embed = (texts: string[], options: object = {}) =>
    rig.models.embedder('main')!.embed(texts, { signal: new AbortController().signal, ...options });
  return { ...rig, bodies, embed, sizes: () => bodies.map(({ input }) => input.length) };
}

function traced() {
  const spans: any[] = [];
  const tracer = { start: (span: Span) => (outcome: object) => void spans.push({ name: spanName(span), ...outcome }) };
  const scope = { tenant: 'acme', sessionId: 'session', runId: 'run', agent: 'agent' };
  return { spans, span: new Span(tracer, scope, { kind: 'agent' }, { traceId: 'a'.repeat(32), sampled: true }) };
}

describe('an embedding model', () => {
  it('is sent batches of ten that ask for floats, and gives vectors of length 1', async () => {
    const { embed, bodies, sizes } = await embedding(undefined, { params: { dimensions: 2 } });
    const vectors = await embed(numbered(23));
    expect(sizes()).toEqual([10, 10, 3]);
    expect(bodies[2]).toEqual({
      model: 'main-model',
      dimensions: 2,
      input: ['20', '21', '22'],
      encoding_format: 'float',
    });
    for (const vector of vectors) expect(Math.hypot(...vector)).toBeCloseTo(1);
    expect(await embed([])).toEqual([]);
    await embed(['', '\ud83d']);
    expect(bodies.at(-1).input).toEqual([' ', '\ufffd']);
  });

  it('keeps batches under the limits that are set', async () => {
    const { embed, sizes } = await embedding(undefined, { embedding: { batch_size: 3, batch_tokens: 100 } });
    await embed(['1', '2', '3', 'x'.repeat(200), 'x'.repeat(200), 'x'.repeat(900), '4']);
    expect(sizes()).toEqual([3, 1, 1, 1, 1]);
  });

  it("gives results in the order of the texts, whatever the upstream's order and limit", async () => {
    let limit = 0;
    const { embed } = await embedding(
      (input) => (input.length > limit ? refusal('batch size is invalid') : answer(itemsOf(input).reverse())),
      { breaker: { failures: 1 } },
    );
    const inOrder = fc.asyncProperty(fc.integer({ min: 1, max: 12 }), fc.nat(25), async (most, count) => {
      limit = most;
      expect((await embed(numbered(count))).map(numberOf).map(String)).toEqual(numbered(count));
    });
    await fc.assert(inOrder, { seed: 1, numRuns: 15 });
  });

  it.each([
    refusal('Value error, batch size is invalid, it should not be larger than 5.'),
    refusal('Requested 400000 tokens, max 300000 tokens per request'),
    refusal('input is too large to process. increase the physical batch size', 500),
    { status: 413, body: '<html>' },
  ])('halves a batch after %j', async (tooLarge) => {
    const { embed, sizes } = await embedding((input) => (input.length > 5 ? tooLarge : answer(itemsOf(input))));
    expect(await embed(numbered(11))).toHaveLength(11);
    expect(sizes()).toEqual([10, 5, 5, 1]);
  });

  it('fails on one text that is too long, and does not halve for another refusal', async () => {
    const long = await embedding(() => refusal('maximum context length is 8192 tokens'));
    await expect(long.embed(numbered(3))).rejects.toMatchObject({ error: 'context_overflow' });
    expect(long.sizes()).toEqual([3, 2, 1]);
    const denied = await embedding(() => refusal('Bad key', 401));
    await expect(denied.embed(numbered(3))).rejects.toThrow('Check its api_key');
    expect(denied.sizes()).toEqual([3]);
  });

  it.each([
    ['1 embeddings for 2 texts', [{ embedding: [1] }]],
    ['2 dimensions where 1', [{ embedding: [1] }, { embedding: [1, 2] }]],
    ['empty, zero', [{ embedding: [1] }, { embedding: [0] }]],
    ['no list of numbers', [{ embedding: 'AACAPw==' }, { embedding: 'AACAPw==' }]],
    ['no list of numbers', [{ embedding: [1] }, { embedding: [null] }]],
    ['numbered its embeddings wrongly', [1, 1].map((index) => ({ index, embedding: [1] }))],
  ])('refuses a reply with "%s"', async (message, data) => {
    const { embed } = await embedding(() => answer(data));
    await expect(embed(['a', 'b'])).rejects.toThrow(message);
  });

  it('refuses dimensions that change between batches, or are not those asked for', async () => {
    const changing = await embedding((input) => answer(input.map(() => ({ embedding: input.map(() => 1) }))));
    await expect(changing.embed(numbered(12))).rejects.toThrow('2 dimensions where 10');
    const ignoring = await embedding(undefined, { params: { dimensions: 512 } });
    await expect(ignoring.embed(['1'])).rejects.toThrow('2 dimensions where 512');
  });

  it('retries, shares the breaker with chat, and never asks the fallback', async () => {
    const settings = { retries: 1, breaker: { failures: 2 }, fallback: ['spare'] };
    const { embed, ask, upstream, spare, sizes } = await embedding(
      () => ({ status: 503, headers: { 'retry-after-ms': '1' } }),
      settings,
    );
    spare.embeddings = ({ input }) => answer(itemsOf(input));
    await expect(embed(['1'])).rejects.toMatchObject({ error: 'upstream_unavailable' });
    expect(sizes()).toEqual([1, 1]);
    expect([(await ask()).model, upstream.requests]).toEqual(['spare', []]);
  });

  it('shares the queue with chat, and stops at its signal or its time limit', async () => {
    const gate = new Gate();
    const { embed, ask } = await embedding(gate.pass, { max_concurrency: 1, max_queue: 0 });
    const controller = new AbortController();
    const held = embed(['1'], { signal: controller.signal });
    await gate.reached;
    await expect(ask()).rejects.toMatchObject({ error: 'upstream_busy' });
    controller.abort(new Error('Stop.'));
    await expect(held).rejects.toThrow('Stop.');
    const silent = await embedding(gate.pass, { timeouts: { first_token: '20ms' } });
    await expect(silent.embed(['1'])).rejects.toThrow('timeouts.first_token');
  });

  it("has a span for each batch, and counts against the caller's budget", async () => {
    const { models, sizes } = await embedding(undefined, { price: { input: 1_000_000, output: 0 } });
    const spent: any[] = [];
    const quotas: any = {
      check: async () => spent.length > 0 && Promise.reject(new Error('Gone.')),
      spend: ({ tenant }: any, { cost }: any) => spent.push([tenant, cost]),
    };
    const embedder = withBudgets(models, {}, () => quotas).embedder('main')!;
    const { span, spans } = traced();
    const embed = () => embedder.embed(numbered(11), { signal: new AbortController().signal, span });
    await embed();
    expect(spans).toMatchObject(Array(2).fill({ name: 'embeddings main-model', usage: { inputTokens: 7, cost: 7 } }));
    expect(spent).toEqual(Array(2).fill(['acme', 7]));
    await expect(embed()).rejects.toThrow('Gone.');
    expect(sizes()).toEqual([10, 1]);
  });
});
