import fc from 'fast-check';
import { parseJson, stringifyJson } from '../../src/core/json.js';
import { createMask } from '../../src/observability/index.js';
import { closeAll, obedientModel, startShop } from './harness.js';

afterEach(closeAll);

const mask = createMask({ fields: ['salary', '工资'], except: ['ip_address'] });

describe('a name', () => {
  it.each(
    `phone PHONE userPhone user_phone_number phoneNo phone2 X-Api-Key APIKey accessToken refresh-token idCard ID_CARD
    idcard IDCardNo shippingAddress addressLine1 e-mail bankCardNo Authorization Set-Cookie clientSecret user.password
    收货地址 手机号码 baseSalary 月工资`.split(/\s+/),
  )('%s is masked', (name) => expect(mask({ [name]: 1 })).toEqual({ [name]: '***' }));

  it.each(
    `input_tokens maxTokens token_limit first_token_ms microphone automobile hotel secretary emailVerified order_no id
    card key number ip_address clientIpAddress constructor`.split(/\s+/),
  )('%s is not', (name) => {
    const value = { [name]: 1 };
    expect(mask(value)).toBe(value);
  });
});

describe('text', () => {
  it.each([
    ['{"id":1234567890123456789,"phone":13800138000,"n":1.10}', '{"id":1234567890123456789,"phone":"***","n":1.10}'],
    ['{"address": {"city": "a}"}, "email": null}', '{"address": "***", "email": null}'],
    ['{"\\u624b\\u673a":"138"}', '{"\\u624b\\u673a":"***"}'],
    ['Got 400: {"body":"{\\"token\\":\\"a\\\\\\"b\\"}"} back', 'Got 400: {"body":"{\\"token\\":\\"***\\"}"} back'],
    ['Cut: {\\"token\\":\\"abc\\"}', 'Cut: {\\"token\\":\\"***\\"}'],
    ['{"ok":1,"password":"hunt', '{"ok":1,"password":"***"'],
    ['a 5" screen {"phone":"138"}', 'a 5" screen {"phone":"***"}'],
    ["{ phone: '138', 'email': 'a@b', id: 7 }", "{ phone: ***, 'email': ***, id: 7 }"],
    ['User(id=7, address=1 Main St, Springfield, age=3)', 'User(id=7, address=***, age=3)'],
    ['GET /a?access_token=abc&page=2 failed', 'GET /a?access_token=***&page=2 failed'],
    ['Authorization: Bearer abc\nHost: x', 'Authorization: ***\nHost: x'],
    ['<u><ns:phone type="a">138</ns:phone><id>7</id></u>', '<u><ns:phone type="a">***</ns:phone><id>7</id></u>'],
    ['用户手机号：13800138000', '用户手机号：***'],
    ['at f (file:///app/token.js:12:3)', 'at f (file:///app/token.js:12:3)'],
  ])('%s', (text, masked) => expect(mask(text)).toBe(masked));

  it('is masked as its data is, at any depth of quoting, and stays JSON', () => {
    const name = fc.constantFrom('phone', 'idCard', 'note', 'input_tokens', 'a"b', '\\');
    const noise = fc.string({ unit: fc.constantFrom('"', '\\', ':', '{', ']', ',', ' ', 'x', '\n', 'token') });
    const { data } = fc.letrec<any>((tie) => ({
      data: fc.dictionary(name, tie('value'), { maxKeys: 3, noNullPrototype: true }),
      value: fc.oneof(
        { maxDepth: 4 },
        fc.oneof(noise, fc.constant(null), fc.bigInt(2n ** 60n, 2n ** 64n)),
        fc.array(tie('value'), { maxLength: 3 }),
        tie('data'),
        tie('data').map(stringifyJson),
      ),
    }));
    fc.assert(
      fc.property(data, fc.nat(4), (value, quotings) => {
        let text = stringifyJson(value);
        for (let level = 0; level < quotings; level++) text = stringifyJson(text);
        let read: any = mask(text);
        for (let level = 0; level <= quotings; level++) read = parseJson(read);
        expect(stringifyJson(read)).toBe(stringifyJson(mask(value)));
      }),
      { seed: 8, numRuns: 500 },
    );
  });
});

it('data is left as it was, and a cycle ends', () => {
  const value: any = { list: [{ email: 'a@b' }], at: new Date(0) };
  value.self = value;
  expect(mask(value)).toEqual({ list: [{ email: '***' }], at: new Date(0), self: '***' });
  expect(value.list[0].email).toBe('a@b');
});

describe('the gateway', () => {
  const content = 'lookup {"id":1234567890123456789,"phone":"13800138000"}';

  it("masks an error's message, stack and causes in its log", async () => {
    const model = obedientModel(() => {
      throw new TypeError('Bad {"salary":77777}', { cause: new Error('for phone=13800138000') });
    });
    const shop = await startShop({ model, config: { masking: { fields: ['salary'] } } });
    await shop.query({ content: 'hi' });
    const log = JSON.stringify(shop.logs.map(({ err }) => err));
    expect(log).toMatch(/"type":"TypeError","message":"Bad \{\\"salary\\":\\"\*\*\*.*for phone=\*\*\*/);
    expect(log).not.toMatch(/77777|13800138000/);
  });

  it('masks the user in spans when that is a masked field', async () => {
    const users = new Set();
    const tracers = [{ start: ({ scope }: any) => (users.add(scope.userId), () => undefined) }];
    const shop = await startShop({ tracers, config: { masking: { fields: ['user_id'] } } });
    expect((await shop.query({ content, user_id: 'ann' })).data.user_id).toBe('ann');
    expect([...users]).toEqual(['***']);
  });

  it.each([
    [undefined, '13800138000'],
    [true, '***'],
  ])('with tool_results: %s shows the model and stores %s', async (tool_results, phone) => {
    const shop = await startShop({ config: { masking: { tool_results } } });
    const result = `{"id":1234567890123456789,"phone":"${phone}"}`;
    expect((await shop.query({ session_id: 'one', content })).data.content).toBe(result);
    expect((await shop.get('/sessions/one/messages')).data.items[2]).toMatchObject({ role: 'tool', content: result });
  });
});
