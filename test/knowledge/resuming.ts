import { type Client, until } from '../support/client.js';
import type { GatewayProcess } from '../support/gateway.js';
import { add, found, inspect, longText, spawn, startModels } from './service-harness.js';

/** Ends a replica in the middle of a long replacement, and checks that another finishes it from there. */
export async function interruptIngestion(signal: NodeJS.Signals, env: Record<string, string>, lease: string) {
  const models = await startModels();
  const knowledge = { docs: { embedding: 'e5', chunk_size: 32, chunk_overlap: 0 } };
  const sections = { models: { e5: models.entry('e5') }, knowledge, sessions: { lease } };
  const first: GatewayProcess = await spawn(sections, env);
  await add(first, { law: 'The old wording.' });
  let hung = false;
  models.before = ({ input }) =>
    input.some((text: string) => text.includes('number300 ')) && new Promise(() => (hung = true));
  await add(first, { law: longText(400) }, 'docs/documents?async=true');
  await until(() => hung);
  expect(await inspect(first, 'law')).toMatchObject({ status: 'processing', chunks: 1 });
  expect(JSON.stringify((await first.post('/knowledge/docs/search', { query: 'clause' })).data)).not.toContain(
    'Clause',
  );

  models.before = () => undefined;
  first.signal(signal);
  await first.exited;
  const successor: Client = await spawn(sections, env);
  await until(async () => (await inspect(successor, 'law')).status === 'ready');
  const { items } = (await successor.get('/knowledge/docs/documents/law?limit=1000')).data;
  const clauses = items.flatMap(({ text }: any) => text.match(/number\d+/g) ?? []);
  expect(clauses).toEqual(Array.from({ length: 400 }, (_, at) => `number${at}`));
  const paid = models.embedded.flatMap((text) => text.match(/number\d+/g) ?? []);
  expect(paid.length).toBeLessThan(400 + 80);
  expect(await found(successor, 'number399', { top_k: 1 })).toEqual(['law']);
}
