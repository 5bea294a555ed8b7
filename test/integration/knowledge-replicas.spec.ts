import { closeAll } from '../access/harness.js';
import { interruptIngestion } from '../knowledge/resuming.js';
import { add, found, search, start, startModels } from '../knowledge/service-harness.js';
import { until } from '../support/client.js';
import { hasPostgres, startPostgres, type TestPostgres } from '../support/postgres.js';
import { redisStore } from '../support/stores.js';

(hasPostgres ? describe : describe.skip)('replicas on PostgreSQL', () => {
  let postgres: TestPostgres;
  beforeAll(async () => void (postgres = await startPostgres()));
  afterAll(() => postgres.close());
  afterEach(closeAll);
  const shared = async () => ({
    ...((await redisStore.env()) as Record<string, string>),
    KNOWLEDGE_DATABASE_URL: await postgres.createDatabase(),
  });

  it('share the work, do it once, and give the same answers', async () => {
    const [env, models] = [await shared(), await startModels()];
    const sections = { models: { e5: models.entry('e5') }, knowledge: { docs: { embedding: 'e5' } } };
    const [one, two] = await Promise.all([start(sections, env), start(sections, env)]);
    const texts = (name: string) =>
      Object.fromEntries(Array.from({ length: 500 }, (_, at) => [name + at, `Note ${name}${at}.`]));
    const replies = await Promise.all([add(one, texts('a')), add(two, texts('b'))]);
    expect(replies.map(({ status }) => status)).toEqual([200, 200]);
    expect(models.embedded).toHaveLength(1000);
    expect((await search(one, 'b77')).data.items).toEqual((await search(two, 'b77')).data.items);
    await one.delete('/knowledge/docs/documents/b77');
    expect(await found(two, 'b77')).not.toContain('b77');
  });

  it('finish the job of one that was killed', async () => interruptIngestion('SIGKILL', await shared(), '2s'));

  it('start while it is down, answer 503, and carry on when it is back', async () => {
    const env = await shared();
    await postgres.stop();
    const gateway = await start({}, env);
    expect((await search(gateway, 'apples')).status).toBe(503);
    await postgres.restart();
    await until(async () => (await add(gateway, { a: 'Apples.' })).status === 200);
    expect(await found(gateway, 'apples')).toEqual(['a']);
  });
});
