import { startBackend } from '../support/backend.js';
import { startGateway } from '../support/gateway.js';
import { startUpstream } from '../support/upstream.js';

const cleanUps: (() => unknown)[] = [];

afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

export function closedLater<T extends { close(): unknown }>(resource: T): T {
  cleanUps.push(() => resource.close());
  return resource;
}

const argumentsOf: Record<string, object> = { clerk: { input: 'lookup' }, search_knowledge: { query: 'refunds' } };

/** An agent that calls the tool or agent named by the question's first word, and then answers. */
export async function openShop({ config = {}, agents = {}, model = {}, ...options }: any = {}) {
  const upstream = closedLater(
    await startUpstream(({ messages, tools = [] }) => {
      const { role, content } = messages.at(-1);
      const [name] = content.split(/\s/);
      if (name === 'fail') return { status: 400, body: { error: { message: 'No.' } } };
      if (role === 'tool' || !tools.some((tool: any) => tool.function.name === name)) return 'It has shipped.';
      return { calls: [{ name, arguments: argumentsOf[name] ?? { phone: '13800138000' } }] };
    }),
  );
  const backend = closedLater(
    await startBackend(({ path }) =>
      path === '/broken' ? 'reset' : { body: { state: 'sent', email: 'a@b.example' } },
    ),
  );
  const tool = (method: string, path: string, more = {}) => ({
    description: 'A tool.',
    parameters: { type: 'object', properties: { phone: { type: 'string' } } },
    http: { method, url: `${backend.url}${path}` },
    ...more,
  });
  const gateway = closedLater(
    await startGateway({
      ...options,
      config: {
        models: { main: { base_url: upstream.url, model: 'small', price: { input: 1, output: 2 }, ...model } },
        tools: {
          lookup: tool('GET', '/orders'),
          pay: tool('POST', '/broken'),
          refund: tool('POST', '/refunds', { approval: true }),
        },
        agents: {
          orders: { instructions: 'Help with orders.', tools: ['lookup', 'pay', 'refund', 'clerk'], ...agents.orders },
          clerk: { instructions: 'Look things up.', tools: ['lookup'], ...agents.clerk },
        },
        ...config,
      },
    }),
  );
  const ask = (content: string, more = {}) => gateway.call('POST', '/agent/query', { content, ...more });
  const scrape = async (key = '') =>
    (await fetch(`${gateway.url}/metrics`, { headers: { authorization: `Bearer ${key}` } })).text();
  /** The value of one series, written as Prometheus does and without the common prefix. */
  const metric = async (series: string) =>
    Number(
      (await scrape())
        .split('\n')
        .find((line) => line.startsWith(`agent_gateway_${series} `))
        ?.split(' ')
        .at(-1),
    );
  return { gateway, upstream, ask, scrape, metric };
}
