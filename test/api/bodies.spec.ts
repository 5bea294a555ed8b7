import type { Gateway } from '../support/gateway.js';
import { useShop } from './shop.js';

const shop = useShop();
let gateway: Gateway;
let documented: { method: string; path: string; examples: any[] }[];

beforeAll(async () => {
  const config = { ...shop.config(), knowledge: { policies: {} }, media: { public_hosts: false } };
  gateway = await shop.start({ config });
  documented = Object.entries<any>((await gateway.get('/openapi.json')).body.paths).flatMap(([path, methods]) =>
    Object.entries<any>(methods)
      .filter(([, { requestBody }]) => requestBody)
      .map(([method, { requestBody }]) => ({
        method: method.toUpperCase(),
        path: path.replace('{name}', 'policies').replace('{id}', 'example'),
        examples: Object.values<any>(requestBody.content['application/json'].examples ?? {}).map(({ value }) => value),
      })),
  );
});

it('gives every body an example that its route takes', async () => {
  expect(documented.filter(({ examples }) => examples.length === 0)).toEqual([]);
  for (const { method, path, examples } of documented) {
    for (const example of examples) {
      const { headers } = await gateway.call(method, path, example);
      expect([path, headers['x-error']]).toEqual([
        path,
        path.startsWith('/approvals/') ? 'approval_not_found' : undefined,
      ]);
    }
  }
});

describe('a value of the wrong kind, anywhere in a body, is no server error', () => {
  const slot = 'the odd value';
  const oddValues = [
    '{"toString":1,"valueOf":1}',
    '[{"toString":1}]',
    '[null]',
    '9007199254740993',
    '1e999',
    '"\\u0000\\ud800"',
    '"constructor"',
    `${'['.repeat(20_000)}${']'.repeat(20_000)}`,
  ];

  /** The value with each of its parts in turn replaced by the slot. */
  function withSlots(value: any): unknown[] {
    if (typeof value !== 'object') return [];
    return Object.keys(value).flatMap((key) =>
      [slot, ...withSlots(value[key])].map((part) =>
        Object.assign(Array.isArray(value) ? [] : {}, value, { [key]: part }),
      ),
    );
  }

  const data = Buffer.from('A note.').toString('base64');
  const rpc = (method: string, params: object) => ({ jsonrpc: '2.0', id: 1, method, params });
  const document = { id: 'a', title: 'A', url: 'a', metadata: { year: 1 }, text: 'A.' };
  const call = { name: 'get_order', arguments: { order_id: '1' } };
  const bodies: [string, object][] = [
    [
      '/agent/query',
      {
        content: 'Hi',
        session_id: 'a',
        time_zone: 'UTC',
        metadata: { a: 1 },
        attachments: [{ type: 'file', data, name: 'a.txt', media_type: 'text/plain' }],
        output_schema: { type: 'object' },
      },
    ],
    ['/approvals/none', { decision: 'deny', reason: 'No.', wait_seconds: 1 }],
    ['/knowledge/policies/documents', { documents: [document] }],
    ['/knowledge/policies/search', { query: 'a', top_k: 1, filter: { year: [1] }, include_image: true }],
    ['/knowledge/policies/delete', { ids: ['a'], filter: { year: 1 } }],
    [
      '/evaluations',
      {
        match: 'exact',
        run_writes: false,
        cases: [
          {
            id: 'a',
            input: 'Hi',
            expected_output: 'a',
            expected_tool_calls: [call],
            tool_results: [{ ...call, result: 1 }],
          },
        ],
      },
    ],
    [
      '/agents/workflows/check',
      { name: 'a', based_on: 'a', definition: { graph: { one: { agent: 'orders', needs: [], when: 'true' } } } },
    ],
    ['/agents/workflows/check', { name: 'a', definition: { pipeline: ['orders'], description: 'a' } }],
    [
      '/v1/chat/completions',
      {
        model: 'orders',
        modalities: ['text'],
        stop: ['a'],
        response_format: { type: 'json_schema', json_schema: { description: 'a', schema: { type: 'object' } } },
        messages: [{ role: 'user', content: [{ type: 'file', file: { file_data: data, filename: 'a.txt' } }] }],
      },
    ],
    [
      '/mcp',
      rpc('tools/call', { name: 'orders', arguments: { content: 'Hi', session_id: 'b' }, _meta: { traceparent: '' } }),
    ],
    ['/mcp', { jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: 1 } }],
    [
      '/a2a',
      rpc('SendMessage', {
        message: { messageId: 'a', role: 'ROLE_USER', parts: [{ text: 'Hi' }, { data: 1 }], metadata: {} },
      }),
    ],
    ['/a2a', rpc('ListTasks', { pageSize: 1, pageToken: '', contextId: 'a', status: 'TASK_STATE_WORKING' })],
  ];

  it.each(bodies)('at %s (%#)', async (path, body) => {
    const headers = { accept: 'application/json, text/event-stream', 'mcp-session-id': 'a', 'a2a-version': '1.0' };
    const faults = [];
    for (const json of withSlots(body).map((one) => JSON.stringify(one))) {
      for (const value of oddValues) {
        const sent = json.replace(`"${slot}"`, () => value);
        const { status, text } = await gateway.post(path, sent, { headers });
        if (status >= 500 || text.includes('internal_error'))
          faults.push(json.replace(`"${slot}"`, value.slice(0, 30)));
      }
    }
    expect(faults).toEqual([]);
  });
});
