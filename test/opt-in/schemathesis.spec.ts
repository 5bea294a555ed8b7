import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Backend, startBackend } from '../support/backend.js';
import { type Client, until } from '../support/client.js';
import { type Gateway, startGateway, temporaryDirectory } from '../support/gateway.js';
import { execute, inRepository, latestTurn } from '../support/java.js';
import { describeWith } from '../support/programs.js';
import { stores } from '../support/stores.js';
import { startUpstream, type Upstream } from '../support/upstream.js';

const { SCHEMATHESIS_SEED: seed = '1', SCHEMATHESIS_EXAMPLES: examples = '30' } = process.env;
const key = 'a-key-for-generated-requests';
const checks = [
  'not_a_server_error',
  'status_code_conformance',
  'content_type_conformance',
  'response_schema_conformance',
];

function configOf(upstream: Upstream, backend: Backend, folder: string) {
  return {
    models: { main: { base_url: upstream.url, model: 'fake', retries: 0, price: { input: 1, output: 2 } } },
    tools: {
      get_order: { description: 'Look up an order.', http: { url: backend.url } },
      refund: { description: 'Refund an order.', http: { method: 'POST', url: backend.url }, approval: true },
    },
    agents: {
      orders: { instructions: 'Help.', tools: ['get_order', 'refund'], knowledge: ['policies'] },
      concierge: { instructions: 'Remember.', long_term_memory: true },
      triage: { pipeline: ['orders', 'orders'] },
    },
    knowledge: { policies: {}, scratch: { embedding: 'main' }, handbook: { source: folder } },
    // No host and no folder is left, so every generated URL is refused before any look-up.
    media: { public_hosts: false },
  };
}

/** Real ids and values for each kind of parameter. What gets deleted has ids of its own. */
async function seedIds(client: Client) {
  const ask = async (body: object) => (await client.query({ content: 'Where is my order?', ...body })).data;
  const evaluate = async () => {
    const { id } = (
      await client.post('/evaluations', { cases: [{ input: 'Where is my order?', expected_output: 'Done' }] })
    ).data;
    await until(async () => (await client.get(`/evaluations/${id}`)).data.status === 'completed');
    return id;
  };
  const documents = ['refunds', 'doomed'].map((id) => ({ id, text: 'A refund of an order takes a week.' }));
  for (const base of ['policies', 'scratch']) await client.post(`/knowledge/${base}/documents`, { documents });
  const note = Buffer.from('A note.').toString('base64');
  const runs = [
    await ask({ session_id: 'noted', attachments: [{ data: note, name: 'note.txt' }] }),
    await ask({ session_id: 'staged', agent: 'triage', user_id: 'bob' }),
    await ask({ session_id: 'failed', output_schema: { type: 'object', required: ['never'] } }),
    await ask({ session_id: 'waiting', content: 'Refund it.' }),
  ];
  await ask({ session_id: 'doomed' });
  const [{ attachments }] = (await client.get('/sessions/noted/messages')).data.items;
  return {
    runs: runs.map(({ run_id }) => run_id),
    sessions: runs.map(({ session_id }) => session_id),
    approvals: [(await ask({ content: 'Refund it.' })).pending[0].id],
    attachments: [attachments[0].id],
    evaluations: [await evaluate(), await evaluate()],
    doomed: ['doomed'],
    doomedEvaluations: [await evaluate()],
    bases: ['policies', 'scratch'],
    followed: ['handbook'],
    scratch: ['scratch'],
    documents: ['refunds'],
    agents: ['orders', 'concierge', 'triage'],
    decisions: ['approve', 'deny'],
    contents: ['Where is my order?', 'Refund it.'],
    zones: ['Asia/Shanghai'],
    data: [note, readFileSync(inRepository('test/media/sign.png'), 'base64')],
  };
}

/** For operations whose name matches, the real values of their parameters. */
const bindings: [string, Record<string, string>][] = [
  ['^POST /agent/', { 'body.agent': 'agents', 'body.content': 'contents', 'body.time_zone': 'zones' }],
  ['^POST /agent/', { 'body.attachments[*].data': 'data' }],
  [' /runs/', { 'path.id': 'runs' }],
  ['/attachments/', { 'path.attachment_id': 'attachments' }],
  ['^GET /sessions/', { 'path.id': 'sessions' }],
  [' /approvals/', { 'path.id': 'approvals' }],
  ['^POST /approvals/', { 'body.decision': 'decisions' }],
  ['^(GET|POST) /evaluations/', { 'path.id': 'evaluations' }],
  ['/compare/', { 'path.baseline_id': 'evaluations' }],
  ['^DELETE /(sessions|knowledge)/', { 'path.id': 'doomed' }],
  ['^DELETE /evaluations/', { 'path.id': 'doomedEvaluations' }],
  ['^GET /knowledge/.*documents|/search$', { 'path.name': 'bases' }],
  ['/sync$', { 'path.name': 'followed' }],
  ['^GET /knowledge/.*{id}', { 'path.id': 'documents' }],
  ['^(PUT|DELETE) /knowledge/|^POST .*/(documents|delete|reembed)$', { 'path.name': 'scratch' }],
];

/** With `onlyReal` every path names something that exists. Else some of the ids are generated too. */
function settingsOf(ids: Record<string, string[]>, operations: string[], onlyReal: boolean) {
  const dictionaries = Object.entries(ids).map(
    ([name, values]) => `dictionaries.${name}.values = ${JSON.stringify(values)}`,
  );
  const valueOf = (parameter: string, name: string) =>
    onlyReal && parameter.startsWith('path.') ? `"${ids[name]![0]}"` : `{ dictionary = "${name}", probability = 0.7 }`;
  const sections = operations.flatMap((name) => {
    const lines = bindings
      .filter(([pattern]) => new RegExp(pattern).test(name))
      .flatMap(([, parameters]) => Object.entries(parameters))
      .map(([parameter, values]) => `parameters."${parameter}" = ${valueOf(parameter, values)}`);
    return lines.length > 0 ? ['[[operations]]', `include-name = "${name}"`, ...lines] : [];
  });
  // Values taken from replies would differ from run to run, and get into headers that its client cannot write.
  const phases = ['examples', 'coverage', 'fuzzing'].map(
    (phase) => `phases.${phase}.extra-data-sources.responses = false`,
  );
  return [...phases, ...dictionaries, ...sections].join('\n');
}

/** The served document, made stricter: a field that it does not name is a fault too. */
function stricter(document: any) {
  for (const schema of Object.values<any>(document.components.schemas)) schema.additionalProperties = false;
  // In OpenAPI 3.0 a stream's schema is that of its whole text. Without this, schemathesis holds each event to it.
  const itemSchema = { type: 'object', required: ['event', 'data'] };
  return JSON.stringify(document, (name, value) => (name === 'text/event-stream' ? { itemSchema } : value));
}

describeWith('schemathesis').each(stores)('on the $name store, generated requests', (store) => {
  let [requests, succeeded] = [0, new Set<string>()];
  const noteSuccesses = ({ fastify }: any) =>
    fastify.addHook('onResponse', async ({ method, routeOptions }: any, { statusCode }: any) => {
      requests++;
      if (statusCode < 300) succeeded.add(`${method} ${routeOptions.url.replace(/:(\w+)/g, '{$1}')}`);
    });
  const [directory, handbook] = [temporaryDirectory(), temporaryDirectory()];
  let upstream: Upstream;
  let backend: Backend;
  let gateway: Gateway;

  beforeAll(async () => {
    writeFileSync(join(handbook.path, 'hours.md'), 'We open at nine.');
    backend = await startBackend();
    upstream = await startUpstream((body) => {
      const { words, results } = latestTurn(body);
      const name = JSON.stringify(words).includes('Refund it.') ? 'refund' : 'get_order';
      const offered = body.tools?.some((tool: any) => tool.function.name === name);
      return offered && body.messages.at(-1).content !== '{"ok":true}' && results.length < 2
        ? { calls: [{ name }] }
        : 'Done.';
    });
    upstream.embeddings = ({ input }) => ({
      status: 200,
      body: { data: input.map((text: string, index: number) => ({ index, embedding: [1, text.length] })) },
    });
    subscribe('fastify.initialization', noteSuccesses);
    const config = configOf(upstream, backend, handbook.path);
    gateway = await startGateway({ config, env: { GATEWAY_API_KEY: key, ...(await store.env()) } });
    unsubscribe('fastify.initialization', noteSuccesses);
  });

  afterAll(async () => {
    await gateway?.close();
    await Promise.all([upstream?.close(), backend?.close()]);
    for (const one of [directory, handbook]) one.remove();
  });

  /** Resolves to the report of a run that found something. */
  async function generate(document: any, settings: string) {
    writeFileSync(join(directory.path, 'openapi.json'), stricter(document));
    writeFileSync(join(directory.path, 'schemathesis.toml'), settings);
    const options = [
      ['run', 'openapi.json', '--url', gateway.url, '--header', `Authorization: Bearer ${key}`, '--max-redirects', '0'],
      ['--seed', seed, '--max-examples', examples, '--generation-database', 'none', '--no-shrink', '--no-color'],
      ['--phases', 'examples,coverage,fuzzing', '--checks', checks.join(), '--continue-on-failure'],
      ['--suppress-health-check', 'all', '--request-timeout', '60', '--warnings', 'off'],
    ];
    const env = { DO_NOT_TRACK: '1', NO_PROXY: '*' };
    return execute('schemathesis', options.flat(), directory.path, env).catch((error) => error.message);
  }

  it('get no server error, and no reply that breaks its schema', async () => {
    const client = gateway.with({ authorization: `Bearer ${key}` });
    const refused = await client.query({ attachments: [{ url: backend.url }] });
    expect(refused.body.message).toContain('media.public_hosts is off');
    const document = (await client.get('/openapi.json')).body;
    const operations = Object.entries<object>(document.paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
    );
    const ids = await seedIds(client);
    [requests, succeeded] = [0, new Set()];

    const failures = [
      await generate(document, settingsOf(ids, operations, true)),
      await generate(document, settingsOf(ids, operations, false)),
    ];
    process.stderr.write(`${requests} requests to ${operations.length} operations, with seed ${seed}.\n`);

    expect({
      failures: failures.filter(Boolean),
      logged: gateway.logs.filter(({ level }) => level === 'error').slice(0, 10),
      violations: upstream.violations,
      neverSucceeded: operations.filter((name) => !succeeded.has(name)),
    }).toEqual({ failures: [], logged: [], violations: [], neverSucceeded: [] });
  }, 1_800_000);
});
