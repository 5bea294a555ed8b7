import { loadSettings } from '../config/settings.js';
import { Knowledge } from './knowledge.js';
import { Searcher } from './search.js';

it("gives up on an index that does not answer within the base's timeout", async () => {
  const settings = loadSettings({ env: {}, config: { knowledge: { docs: { timeout: '20ms' } } }, requireModel: false });
  const silent: any = { search: () => new Promise(() => undefined) };
  const searcher = new Searcher(new Knowledge(settings, {} as any), silent, {} as any);
  await expect(searcher.search({ base: 'docs', tenant: 'acme' }, { query: 'a' })).rejects.toMatchObject({
    error: 'search_timeout',
  });
});

it('gives the best figure and the best passages, however many figures rank above those', async () => {
  const settings = loadSettings({ env: {}, config: { knowledge: { docs: { top_k: 3 } } }, requireModel: false });
  const hits = Array.from({ length: 210 }, (_, at) => ({ documentId: `${at}`, figure: at < 200 }));
  const index: any = { search: async (_collection, { limit }) => ({ keyword: hits.slice(0, limit), vector: [] }) };
  const searcher = new Searcher(new Knowledge(settings, {} as any), index, {} as any);
  const { passages } = await searcher.search({ base: 'docs', tenant: 'acme' }, { query: 'a', image: false });
  expect(passages.map(({ documentId }) => documentId)).toEqual(['0', '200', '201']);
});
