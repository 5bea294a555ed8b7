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
