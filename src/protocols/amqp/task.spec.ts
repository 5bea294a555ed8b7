import { senderOf } from './task.js';

const host: any = { settings: { tenant: 'acme' } };
const userOf = async (header: unknown, body = {}) =>
  (await senderOf({ properties: { headers: { 'X-User-Id': header } } } as any, body, host)).userId;

it.each([
  ['ann', 'ann'],
  [Buffer.from('安'), '安'],
  [42, '42'],
  [0, '0'],
  ['', undefined],
  [null, undefined],
])('takes the header X-User-Id %j as the user %j', async (header, user) => {
  expect(await userOf(header)).toBe(user);
});

it.each([[2 ** 60], [1.5], [true], [['ann']], [Buffer.from([0xb0, 0xb2])]])(
  'refuses the header X-User-Id %j, and does not run the task for nobody or for another',
  async (header) => {
    await expect(userOf(header)).rejects.toThrow(/X-User-Id must be/);
  },
);

it('refuses a body and a header that name different users', async () => {
  await expect(userOf(42, { user_id: '43' })).rejects.toThrow(/different users/);
});
