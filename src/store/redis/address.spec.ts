import fc from 'fast-check';
import { parseAddress } from './address.js';

describe('a Redis URL', () => {
  it.each([
    ['redis://cache', { topology: 'single', tls: false, db: 0, hosts: [{ host: 'cache', port: 6379 }] }],
    [' REDISS://app:p@ss:1@[::1]:7000/3\r\n', { tls: true, username: 'app', password: 'p@ss:1', db: 3 }],
    ['redis://[::1]:7000/', { hosts: [{ host: '::1', port: 7000 }], password: undefined }],
    ['rediss+cluster://a,b:7001', { topology: 'cluster', tls: true, hosts: [{ port: 6379 }, { port: 7001 }] }],
    [
      'redis+sentinel://:one@a,b:1/main/2?sentinel_username=watch&sentinel_password=t+w@o=',
      {
        hosts: [{ port: 26379 }, { port: 1 }],
        name: 'main',
        db: 2,
        password: 'one',
        sentinelUsername: 'watch',
        sentinelPassword: 't+w@o=',
      },
    ],
  ])('reads %j', (url, address) => expect(parseAddress(url)).toMatchObject(address));

  it('carries any encoded password', () => {
    const property = fc.property(fc.string({ unit: 'grapheme', minLength: 1 }), (password) => {
      const encoded = encodeURIComponent(password);
      const address = parseAddress(`redis+sentinel://:${encoded}@a/main?sentinel_password=${encoded}`);
      expect(address).toMatchObject({ password, sentinelPassword: password });
    });
    fc.assert(property, { seed: 1 });
  });

  it.each([
    ['http://:hunter2@a', 'is not a redis://'],
    ['redis://:hunter2#@a', 'is not a redis://'],
    ['redis://:hunter2@', 'malformed host'],
    ['redis://:hunter2/x@a', 'malformed host'],
    ['redis://:hunter2@a:70000', 'malformed host or port'],
    ['redis://:hunter2@a,b', 'several hosts'],
    ['redis://:hunter2%@a', 'starts no escape'],
    ['redis://hunter2@a', 'no colon'],
    ['redis://a/hunter2', 'not a number'],
    ['redis://a?password=hunter2', 'unknown option'],
    ['redis+sentinel://:hunter2@a', 'names no primary'],
    ['redis+cluster://:hunter2@a/1', 'a cluster has only one'],
  ])('refuses %s without quoting it', (url, problem) => {
    expect(() => parseAddress(url)).toThrow(problem);
    expect(() => parseAddress(url)).not.toThrow('hunter2');
  });
});
