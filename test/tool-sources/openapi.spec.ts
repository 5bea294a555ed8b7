import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import { until } from '../support/client.js';
import { temporaryDirectory } from '../support/gateway.js';
import { afterTest, startAgent, startApi, startService } from './harness.js';

const file = fileURLToPath(new URL('fixtures/orders.yaml', import.meta.url));
const orders = readFileSync(file, 'utf8');

async function start(options: any = {}, document: unknown = orders, listed?: string[]) {
  const api = await startApi(document);
  return { api, ...(await startAgent({ erp: { openapi: api.openapi, ...options } }, listed)) };
}

function saved(content: string | Buffer) {
  const directory = temporaryDirectory();
  afterTest(directory.remove);
  writeFileSync(join(directory.path, 'api'), content);
  return join(directory.path, 'api');
}

const documentOf = (paths: object, rest = {}) => ({ openapi: '3.1.0', paths, ...rest });
const withBody = (schema: object) => ({ content: { 'application/json': { schema } } });

describe('choosing operations', () => {
  it('offers only plain GETs without a list, whatever effect is configured', async () => {
    const { names } = await start({ effect: 'read' });
    expect(await names()).toEqual([
      'listOrders',
      'getOrder',
      expect.stringMatching(/^GET_a_list_[0-9a-f]{8}$/),
      expect.stringMatching(/^GET_b_list_[0-9a-f]{8}$/),
    ]);
  });

  it('takes an operation by its method and path, under a name of choice', async () => {
    const overrides = { 'DELETE /orders/{id}': { name: 'cancel', description: 'Cancels.' } };
    const { api, call, offered } = await start({ operations: ['DELETE /orders/{id}'], overrides });
    expect(await offered()).toMatchObject({ cancel: { description: 'Cancels.' } });
    await call('cancel', { id: 7 });
    expect(api.calls).toMatchObject([{ method: 'DELETE', url: '/shop/orders/7', body: '' }]);
    expect(api.calls[0].headers['idempotency-key']).toBeTruthy();
  });

  it('drops a write whose name springdoc may have passed on to another', async () => {
    const deleting = (operationId: string) => ({ delete: { operationId } });
    const options = { operations: ['delete'], refresh: '10ms' };
    const { api, names, log } = await start(options, documentOf({ '/carts': deleting('delete') }));
    expect(await names()).toEqual(['delete']);
    api.document = documentOf({ '/accounts': deleting('delete'), '/carts': deleting('delete_1') });
    await until(() => log().includes('Write one of: DELETE /accounts, DELETE /carts'));
    expect(await names()).toEqual([]);
  });

  it('lets an agent list single tools', async () => {
    const { names } = await start({ operations: ['getOrder', 'refund', 'pay'] }, orders, ['refund', 'erp.getOrder']);
    expect(await names()).toEqual(['refund', 'getOrder']);
  });

  it.each([
    [{ operations: ['listOrder'] }, /operations\[0\]: .*no operation "listOrder". Did you mean "listOrders"/],
    [{ operations: ['Orders'] }, /nearest of \d+ are: listOrders, .*closeOrders/],
    [{ operations: ['list'] }, /more than one "list". Write one of: GET \/a\/list, GET \/b\/list/],
    [{ operations: ['refund', 'POST /refunds'] }, /same operation as "refund"/],
    [{ overrides: { refund: { approval: true } } }, /overrides.refund: It is not a GET.*List it/],
    [{ operations: ['pay'], overrides: { refund: {} } }, /overrides.refund: This is not in "operations"/],
    [{ bind: { custmerId: 'user_id' } }, /bind.custmerId: No field has this name. Did you mean "customerId"/],
    [{ overrides: { getOrder: { bind: { customerId: 'user_id' } } } }, /getOrder.bind.customerId: No field/],
    [{ operations: ['getOrder', 'refund'], approval: 'has(args.amout)' }, /erp.approval: .*Did you mean "amount"/],
    [{ overrides: { getOrder: { approval: 'has(args.amount)' } } }, /getOrder.approval: There is no args.amount/],
    [{ parameters: {} }, /parameters: This goes with http or module/],
  ])('stops start-up for %j', (options, message) => expect(start(options)).rejects.toThrow(message));

  it('applies settings to the source and to one operation', async () => {
    const { api, call } = await start({
      operations: ['getOrder', 'refund', 'search'],
      error_when: 'result.code != 0',
      overrides: { refund: { approval: 'args.amount > 500' }, search: { effect: 'read', timeout: '50ms' } },
    });
    api.answer = ({ url }) => (url.endsWith('search') ? undefined : { code: url.includes('orders') ? 1 : 0 });
    expect((await call('getOrder', { id: 1 })).status).toBe('error');
    expect((await call('refund', { amount: 5 })).status).toBe('ok');
    expect((await call('refund', { amount: 501 })).status).toBe('pending');
    expect(await call('search')).toMatchObject({ status: 'error', text: expect.stringContaining('0.05s') });
  });
});

describe('requests', () => {
  it('spreads a Pageable, repeats or joins lists, and takes a local date-time', async () => {
    const { api, call, offered } = await start({ bind: { customer_id: 'user_id' } });
    const { description, parameters } = (await offered()).listOrders;
    expect(description).toBe('分页查询订单');
    expect(Object.keys(parameters.properties)).toEqual(['status', 'ids', 'since', 'page', 'size', 'sort', 'X-Channel']);
    const args = {
      status: ['PAID', 'SHIPPED'],
      ids: ['a', '&'],
      since: '2027-01-02T03:04:05',
      page: 1,
      sort: ['id,desc'],
    };
    const { run } = await call('listOrders', { ...args, 'X-Channel': 'a\r\nb' });
    expect(api.calls[0].url).toBe(
      '/shop/orders?customerId=42&status=PAID&status=SHIPPED&ids=a%2C%26&since=2027-01-02T03%3A04%3A05&page=1&sort=id%2Cdesc',
    );
    expect(run.status).toBe('completed');
    expect(api.calls[0].headers).toMatchObject({ 'x-channel': 'a%0D%0Ab', traceparent: expect.any(String) });
    expect((await call('listOrders', { ids: ['a,b'] })).text).toContain('cannot hold ","');
  });

  it('keeps a name apart in path and body, and every digit both ways', async () => {
    const { api, call } = await start({ operations: ['updateOrder'] });
    api.answer = ({ body }) => body;
    const rest = '"note":null,"priority":2,"category":{"children":[{"children":[]}]}}';
    const { text } = await call('updateOrder', `{"id":9007199254740993,"body_id":9007199254740995,${rest}`);
    expect(api.calls[0]).toMatchObject({
      url: '/shop/orders/9007199254740993',
      headers: { 'content-type': 'application/json' },
    });
    expect(text).toBe(`{"id":9007199254740995,${rest}`);
    expect((await call('updateOrder', '{"id":9223372036854775808}')).text).toContain('at most 9223372036854775807');
  });

  it.each([
    ['updateOrder', { id: 1, admin: true }, 'admin is not a parameter'],
    ['updateOrder', { id: 1, createdAt: 'now' }, 'createdAt is not a parameter'],
    ['updateOrder', { id: 1, category: { children: [{ admin: true }] } }, 'category.children.0.admin is not'],
    ['pay', { body: { kind: 'card', last4: '1', admin: true } }, 'body.admin is not'],
    ['refund', { amount: 0 }, 'amount must be above 0'],
  ])('refuses %s with %j', async (name, args, message) => {
    const { api, call } = await start({ operations: [name] });
    expect((await call(name, args)).text).toContain(message);
    expect(api.calls).toEqual([]);
  });

  it.each([
    ['closeOrders', '{"body":[1,9007199254740993]}', 'application/json', '[1,9007199254740993]'],
    ['addNote', { body: '你好 "x"' }, 'text/plain', '你好 "x"'],
    ['refund', { amount: 1.5, reason: '坏&了' }, 'application/x-www-form', 'amount=1.5&reason=%E5%9D%8F%26%E4%BA%86'],
    ['pay', { body: { kind: 'wallet', account: 'a' } }, 'application/json', '{"kind":"wallet","account":"a"}'],
  ])('sends the body of %s', async (name, args, type, body) => {
    const { api, call } = await start({ operations: [name] });
    await call(name, args);
    expect(api.calls).toMatchObject([{ body, headers: { 'content-type': expect.stringContaining(type) } }]);
  });

  it('reads Swagger 2 as springfox writes it', async () => {
    const post = (operationId: string, parameters: object[]) => ({
      post: { operationId, consumes: ['application/json'], parameters },
    });
    const list = { type: 'array', items: { type: 'string' } };
    const { api, call } = await start(
      { operations: ['formUsingPOST', 'saveUsingPOST'], bind: { 'X-User': 'user_id' } },
      {
        swagger: '2.0',
        host: 'orders.invalid',
        basePath: '/v1',
        paths: {
          '/form{?tags}': post('formUsingPOST', [
            { name: 'tags', in: 'query', ...list },
            { name: 'lines[0].sku', in: 'query', type: 'ref' },
            { name: 'X-User', in: 'header', type: 'string', required: true },
            { name: 'codes', in: 'formData', ...list, collectionFormat: 'multi', required: true },
          ]),
          '/save': post('saveUsingPOST', [
            { name: 'dto', in: 'body', schema: { $ref: '#/definitions/Map«string,订单»' } },
          ]),
        },
        definitions: { 'Map«string,订单»': { type: 'object', properties: { count: { type: 'int' } } } },
      },
    );
    await call('formUsingPOST', { tags: ['a', 'b'], 'lines_0_.sku': 's', codes: ['c', 'd'] });
    await call('saveUsingPOST', { count: 2 });
    expect(api.calls).toMatchObject([
      { url: '/v1/form?tags=a%2Cb&lines%5B0%5D.sku=s', body: 'codes=c&codes=d', headers: { 'x-user': '42' } },
      { url: '/v1/save', body: '{"count":2}' },
    ]);
  });

  it('keeps the keys of a query map from standing in for other parameters', async () => {
    const parameters = [
      { name: 'owner', in: 'query', schema: { type: 'string' } },
      { name: 'filters', in: 'query', schema: { type: 'object', additionalProperties: { type: ['string', 'null'] } } },
    ];
    const { api, call } = await start(
      { bind: { 'query.owner': 'user_id' } },
      documentOf({ '/x': { get: { operationId: 'x', parameters } } }),
    );
    expect((await call('x', { filters: { Owner: '7' } })).status).toBe('error');
    await call('x', { filters: { colour: 'red', size: null } });
    expect(api.calls).toMatchObject([{ url: '/x?owner=42&colour=red' }]);
  });
});

describe('bind', () => {
  it('fills and hides a field at any depth, and sends nothing without it', async () => {
    const { api, call, offered } = await start({ operations: ['search', 'refund'], bind: { customerId: 'user_id' } });
    expect(JSON.stringify(await offered())).not.toMatch(/customer_?id/i);
    for (const args of [{}, { filter: { customerId: '7' } }, { filter: {}, extra: { CUSTOMER_ID: '7' } }]) {
      expect((await call('search', args)).status).toBe('error');
    }
    await call('search', { filter: { text: 't' } });
    await call('refund', { amount: 1 });
    expect(api.calls.map(({ body }) => body)).toEqual([
      '{"filter":{"text":"t","customerId":"42"}}',
      'amount=1&customer_id=42',
    ]);
  });

  it('binds in one place when told to, with the declared type', async () => {
    const { api, call } = await start({ operations: ['updateOrder'], bind: { 'body.id': 'user_id' } });
    await call('updateOrder', { id: 1, category: { id: 2 } }, { user_id: '9007199254740993' });
    expect(api.calls).toMatchObject([{ url: '/shop/orders/1', body: '{"id":9007199254740993,"category":{"id":2}}' }]);
  });
});

describe('where calls and credentials go', () => {
  const headers = { Authorization: 'Bearer secret', 'X-User-Id': '{user_id}' };

  it('never to a host that only a fetched document names', async () => {
    const other = await startService();
    const servers = [{ url: `${other.url}/{base}`, variables: { base: { default: 'v2' } } }];
    const { api, call } = await start({ headers }, documentOf({ '/x': { get: { operationId: 'x', servers } } }));
    await call('x');
    expect(other.requests).toEqual([]);
    expect(api.requests[0].headers.authorization).toBe('Bearer secret');
    expect(api.calls).toMatchObject([{ url: '/v2/x', headers: { authorization: 'Bearer secret', 'x-user-id': '42' } }]);
  });

  it('to base_url, and then not to the host of the document', async () => {
    const service = await startService();
    const { api, call } = await start({ headers, base_url: `${service.url}/api/` });
    await call('getOrder', { id: 1 });
    expect(api.requests[0].headers.authorization).toBeUndefined();
    expect(service.requests).toMatchObject([{ url: '/api/orders/1', headers: { authorization: 'Bearer secret' } }]);
  });
});

describe('documents', () => {
  it('reads a file, also as Windows saves it, with the server that it names', async () => {
    const service = await startService();
    const json = JSON.stringify({ ...parse(orders), servers: [{ url: service.url }] }, null, 2).replaceAll(
      '\n',
      '\r\n',
    );
    const { call } = await startAgent({ erp: { openapi: saved(Buffer.from(`\ufeff${json}`, 'utf16le')) } });
    await call('getOrder', { id: 1 });
    expect(service.requests).toMatchObject([{ url: '/orders/1' }]);
  });

  it.each([
    ['<!DOCTYPE html>', /openapi: This is an HTML or XML page/],
    ['openapi: 3.0.0\npaths:\n  a: secret: b', /not valid YAML at line 3/],
    ['{"openapi": "3.0.0",\n "secret" "a"}', /not valid JSON at line 2/],
    ['{"code": 401}', /not an OpenAPI document/],
    [JSON.stringify(documentOf({ '/x': { get: {} } })), /Set "base_url"/],
    [' '.repeat(16 * 2 ** 20 + 1), /larger than 16 MB/],
  ])('stops start-up for a wrong file (%#)', async (content, message) => {
    const error = await startAgent({ erp: { openapi: saved(content) } }).catch((thrown) => thrown);
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain('secret');
  });

  it('stops start-up for a missing file, and for a listed operation of a file that cannot be used', async () => {
    await expect(startAgent({ erp: { openapi: `${file}.gone` } })).rejects.toThrow(/does not exist/);
    await expect(startAgent({ erp: { openapi: file, operations: ['upload'] } })).rejects.toThrow(/multipart/);
  });

  it('skips and reports what it cannot use, and fetches no external $ref', async () => {
    const other = await startService();
    const schemas = {
      external: { $ref: `${other.url}/s.json` },
      dangling: { $ref: '#/nothing' },
      odd: { type: 'Order' },
      fine: { type: 'object', $ref: null, minimum: null, properties: null },
    };
    const paths = Object.entries(schemas).map(([id, schema]) => [
      `/${id}`,
      { post: { operationId: id, requestBody: withBody(schema) } },
    ]);
    const { names, log } = await start({ operations: Object.keys(schemas) }, documentOf(Object.fromEntries(paths)));
    expect(await names()).toEqual(['fine']);
    expect(log()).toMatch(/another document.*points at nothing.*unknown type/);
    expect(other.requests).toEqual([]);
  });

  it('writes a densely linked model once, not once for each way to it', async () => {
    const ids = Array.from({ length: 25 }, (_, index) => `e${index}`);
    const entity = { properties: Object.fromEntries(ids.map((id) => [id, { $ref: `#/components/schemas/${id}` }])) };
    const components = { schemas: Object.fromEntries(ids.map((id) => [id, entity])) };
    const document = documentOf(
      { '/x': { post: { operationId: 'x', requestBody: withBody(entity) } } },
      { components },
    );
    const { offered, call } = await start({ operations: ['x'] }, document);
    expect(Object.keys((await offered()).x.parameters.$defs)).toHaveLength(25);
    expect((await call('x', { e1: { e2: { e1: {} } } })).status).toBe('ok');
  });
});
