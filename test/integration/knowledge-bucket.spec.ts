import pLimit from 'p-limit';
import { sourceSchema } from '../../src/config/knowledge-source-schema.js';
import { Bucket } from '../../src/knowledge/sources/bucket.js';
import { follow } from '../support/follower.js';
import { freePort } from '../support/redis.js';
import { hasSeaweed, startSeaweed } from '../support/seaweed.js';

(hasSeaweed ? describe : describe.skip)('a base that follows a bucket', () => {
  let server: Awaited<ReturnType<typeof startSeaweed>>;
  beforeAll(async () => void (server = await startSeaweed()), 120_000);
  afterAll(() => server.close());

  const bucket = (url: string, access: object = server.access) =>
    new Bucket(sourceSchema.parse({ url, ...access }) as never);

  test('takes more keys than one listing holds, of any name, and downloads only what changed', async () => {
    const names = [
      ...Array.from({ length: 1050 }, (_, at) => `many/${at}.txt`),
      '退款 政策.md',
      "a+b &c%20#?<(*'!)>.txt",
    ];
    await pLimit(8).map(names, (name) => server.put('docs', `手册 v2/${name}`, name));
    for (const key of ['手册 v2/.hidden.md', '手册 v2/a.exe', '手册 v2-old/other.md'])
      await server.put('docs', key, 'x');
    const base = follow(bucket('s3://docs/手册 v2'));
    expect(await base.sync()).toMatchObject({ added: 1052, skipped: 2, failures: [] });
    expect(base.texts()).toEqual(Object.fromEntries(names.map((name) => [name, name])));

    await server.put('docs', '手册 v2/退款 政策.md', '七天');
    await server.put('docs', '手册 v2/many/1.txt', 'many/1.txt');
    await server.send('DELETE', 'docs/手册 v2/many/999.txt');
    expect(await base.sync()).toMatchObject({ changed: 1, removed: 1, unchanged: 1050, reads: ['退款 政策.md'] });
  }, 180_000);

  test('reads a public bucket without a key, and deletes nothing when it cannot list', async () => {
    const { endpoint } = server.access;
    const base = follow(bucket('s3://open', { endpoint }));
    await base.sync();
    const failures: [Bucket, RegExp][] = [
      [bucket('s3://docs', { endpoint }), /AccessDenied, HTTP 403/],
      [bucket('s3://open', { ...server.access, secret_access_key: 'wrong' }), /SignatureDoesNotMatch/],
      [bucket('s3://missing'), /NoSuchBucket/],
      [bucket('s3://open/mistyped'), /no readable file/],
      [bucket('s3://open', { endpoint: `http://127.0.0.1:${await freePort()}` }), /cannot be listed/],
    ];
    for (const [source, words] of failures) await expect(follow(source, base.documents).sync()).rejects.toThrow(words);
    expect(base.texts()).toEqual({ 'hello.txt': 'Hello' });
  });
});
