import { inspect } from 'node:util';
import { MockAgent } from 'undici';
import { follow } from '../../../test/support/follower.js';
import { sourceSchema } from '../../config/knowledge-source-schema.js';
import { Bucket } from './bucket.js';

const endpoint = 'https://store.test';
const keys = { access_key_id: 'the-id', secret_access_key: 'the-secret', session_token: 'the-token' };
const object = (key) => `<Contents><Key>${key}</Key><Size>1</Size><ETag>&quot;e&quot;</ETag></Contents>`;
const listing = (content, truncated = false) =>
  `<?xml version="1.0"?>\n<ListBucketResult><IsTruncated>${truncated}</IsTruncated>${content}</ListBucketResult>`;
const refusal = (code, more = '') => `<Error><Code>${code}</Code><Message>the-id the-token</Message>${more}</Error>`;

/** A bucket that never reaches the network. It gets the answers in turn, and the last one from then on. */
function scripted(source, ...answers) {
  const agent = new MockAgent();
  agent.disableNetConnect();
  const requests: any[] = [];
  const dispatcher = {
    request(request) {
      const answer = answers[Math.min(requests.push(request), answers.length) - 1];
      const [status, body, headers] = typeof answer === 'string' ? [200, answer] : answer;
      agent
        .get(request.origin)
        .intercept({ path: () => true })
        .reply(status, body, { headers });
      return agent.request(request);
    },
  };
  const bucket = new Bucket(sourceSchema.parse({ url: 's3://docs', ...source }) as never, dispatcher as never);
  return { bucket, requests, read: (path) => bucket.read(path, new AbortController().signal) };
}

test.each([
  [{}, 'https://docs.s3.us-east-1.amazonaws.com/'],
  [{ region: 'cn-north-1' }, 'https://docs.s3.cn-north-1.amazonaws.com.cn/'],
  [{ url: 's3://docs.acme' }, 'https://s3.us-east-1.amazonaws.com/docs.acme/'],
  [{ url: 's3://Old_Docs' }, 'https://s3.us-east-1.amazonaws.com/Old_Docs/'],
  [{ url: 'oss://docs/a', region: 'cn-hangzhou' }, 'https://docs.s3.oss-cn-hangzhou.aliyuncs.com/a/'],
  [{ url: 's3://docs/../a', endpoint: `${endpoint}/s3` }, 'https://store.test/s3/docs/../a/'],
  [{ endpoint: `${endpoint}:9000`, path_style: false }, 'https://docs.store.test:9000/'],
  [{ endpoint: 'http://127.0.0.1:9000', path_style: false }, 'http://127.0.0.1:9000/docs/'],
])('%j is read at %s, unsigned without a key', async (source, address) => {
  const { read, requests } = scripted(source, 'x');
  await read('退 +%&(.md');
  const [{ origin, path, headers }] = requests;
  expect([origin + path, headers]).toEqual([`${address}%E9%80%80%20%2B%25%26%28.md`, {}]);
});

test("Amazon's word on the region is followed and kept, and the token is signed", async () => {
  const moved = [301, refusal('PermanentRedirect'), { 'x-amz-bucket-region': 'eu-west-1' }];
  const { bucket, requests } = scripted(keys, moved, listing(object('a&amp;b.md')), 'x');
  const base = follow(bucket);
  await base.sync();
  expect(base.texts()).toEqual({ 'a&b.md': 'x' });
  expect(base.documents.get('a&b.md').hash).toMatch(/ 1-"e"$/);
  expect(requests).toHaveLength(3);
  expect(requests[2]).toMatchObject({
    origin: 'https://docs.s3.eu-west-1.amazonaws.com',
    headers: {
      authorization: expect.stringMatching(/\/eu-west-1\/s3\/.*;x-amz-security-token,/),
      'x-amz-security-token': 'the-token',
    },
  });
});

test('a busy server is asked three times, and one that refuses once', async () => {
  const busy = [503, refusal('SlowDown')];
  expect(String(await scripted({ endpoint }, busy, busy, 'x').read('a.md'))).toBe('x');
  await expect(scripted({ endpoint }, busy, busy, busy, 'x').read('a.md')).rejects.toThrow('SlowDown, HTTP 503');
  await expect(scripted({ endpoint }, [404, refusal('NoSuchKey')], 'x').read('a.md')).rejects.toThrow('NoSuchKey');
});

test.each([
  ['broke off', listing(object('a.md')).replace('</ListBucketResult>', ''), {}],
  ['broke off', listing(object('a.md'), true), {}],
  ['broke off', listing(`${object('a.md')}<NextContinuationToken>same</NextContinuationToken>`, true), {}],
  ['not a listing', '<html>Sign in</html>', {}],
  ['not a listing', '', {}],
  ['refused, HTTP 302', [302, '', { location: 'https://other.test' }], {}],
  ['ExpiredToken, HTTP 400', [400, refusal('ExpiredToken')], {}],
  ['region is eu-west-1', [400, refusal('AuthorizationHeaderMalformed', '<Region>eu-west-1</Region>')], {}],
  ['session_token has a character', '', { session_token: 'the-token\nmore' }],
])('a failed listing says "%s", holds no secret and deletes nothing', async (words, answer, source) => {
  const base = follow(scripted({ endpoint }, listing(object('a.md') + object('b.md')), 'x').bucket);
  await base.sync();
  const failing = follow(scripted({ endpoint, ...keys, ...source }, answer).bucket, base.documents);
  const error = await failing.sync().catch((thrown) => thrown);
  expect(error.message).toContain(words);
  expect(inspect(error, { depth: 9 })).not.toMatch(/the-(id|secret|token)/);
  expect(base.texts()).toEqual({ 'a.md': 'x', 'b.md': 'x' });
});
