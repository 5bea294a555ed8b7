import { upgraded, versionsWith } from '../stored-formats/upgrade.js';
import { hasPostgres, startPostgres, type TestPostgres } from '../support/postgres.js';

(hasPostgres ? describe : describe.skip).each(versionsWith('postgres'))('the PostgreSQL index of %s', (version) => {
  let postgres: TestPostgres;
  upgraded(version, 'postgres', async () => ({ KNOWLEDGE_DATABASE_URL: (postgres = await startPostgres()).url }));
  afterAll(() => postgres.close());
});
