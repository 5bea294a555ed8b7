import fc from 'fast-check';
import { loadSettings } from '../../config/settings.js';
import { isPublicAddress } from './addresses.js';
import { allowList } from './allow-list.js';
import { publicOnly } from './guarded-agent.js';

// Nothing here opens a socket or asks a name server.

test.each(['8.8.8.8', '172.32.0.1', '2606:4700::1111', '64:ff9b::808:808'])('%s is public', (address) => {
  expect(isPublicAddress(address)).toBe(true);
});

test.each(
  `0.0.0.0 10.1.2.3 127.9.9.9 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16 192.0.0.192
   198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fec0::1 fd00:ec2::254 ff02::1
   2001::1 2001:db8::1 0x7f.1 2130706433 010.0.0.1 name`.split(/\s+/),
)('%s is not public', (address) => expect(isPublicAddress(address)).toBe(false));

test('no IPv6 form makes a private IPv4 address public', () => {
  const word = fc.integer({ min: 0, max: 0xffff });
  const privateHalf = fc.constantFrom('7f00', 'a00', 'a9fe', 'c0a8', 'ac1f');
  const forms = ['::X', '::ffff:X', '::ffff:0:X', '64:ff9b::X', '64:ff9b:1::X', '2002:X::1', '2001:0:X::1'];
  fc.assert(
    fc.property(privateHalf, word, fc.constantFrom(...forms), (high, low, form) => {
      expect(isPublicAddress(form.replace('X', `${high}:${low.toString(16)}`))).toBe(false);
    }),
    { seed: 1 },
  );
});

test.each([
  [['8.8.8.8', '2606:4700::1111'], true],
  [['8.8.8.8', '10.0.0.1'], false],
  [[], false],
])('a name that resolves to %j may be connected to: %s', async (addresses, allowed) => {
  const answer = addresses.map((address) => ({ address, family: 4 }));
  const lookup = publicOnly(((_name: string, _options: object, done: any) => done(null, answer)) as any);
  const result = await new Promise((resolve) =>
    lookup('a.test', { all: true }, (error, found) => resolve(error ?? found)),
  );
  expect(result).toMatchObject(allowed ? answer : { error: 'invalid_media' });
});

test.each([
  ['Files.Test', 'files.test.', true],
  ['files.test', 'a.files.test', false],
  ['files.test:80', 'files.test', true],
  ['files.test:9000', 'files.test', false],
  ['*.corp.test', 'a.b.corp.test', true],
  ['*.corp.test', 'evilcorp.test', false],
  ['fd00:0::1', 'fd00::1', true],
  ['[fd00::1]:80', 'fd00::1', true],
])('the entry %s allows %s on port 80: %s', (entry, host, allowed) => {
  expect(allowList([entry])(host, 80)).toBe(allowed);
});

test.each(['http://files.test', '10.0.0.0/8', '*', ''])('the entry %j is a mistake', (entry) => {
  expect(() => allowList([entry])).toThrow(/is not a host/);
});

test.each(['*', 'files.*', 'files.test:http', 'files.test:99999', 'a.test,b.test', 'http://files.test'])(
  'the entry %j stops start-up',
  (entry) => {
    const config = { media: { allowed_hosts: ['*.corp.test', entry] } };
    expect(() => loadSettings({ config, env: {}, requireModel: false })).toThrow(/allowed_hosts\W+1\b.*host:port/s);
  },
);
