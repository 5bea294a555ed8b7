import { createServer } from 'node:http';

const question = 'where is order 12345';
const english = (bytes) => 'The parcel was "left" at the door,\nand 3 cups broke. '.repeat(bytes / 53);
const chinese = (bytes) => '包裹被放在门口，三个杯子碎了。'.repeat(bytes / 45);
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

const line = (index) => ({
  id: index,
  sku: `SKU-${index}`,
  name: '陶瓷杯 ceramic cup',
  phone: '13800138000',
  price: 12.5,
});
const order = (bytes) => JSON.stringify({ status: 'shipped', lines: times(bytes / 95, line) });
const orders = Object.fromEntries([100, 100_000, 1_000_000].map((bytes) => [`/${bytes}`, Buffer.from(order(bytes))]));
const backend = createServer(({ url }, response) => response.end(orders[url.split('?')[0]]));
await new Promise((resolve) => backend.listen(0, '127.0.0.1', resolve).unref());

const parameters = { type: 'object', properties: { order_id: { type: 'string' } }, required: ['order_id'] };
const httpTool = (bytes) => ({
  description: 'Look up an order by its id.',
  parameters,
  http: { method: 'GET', url: `http://127.0.0.1:${backend.address().port}/${bytes}` },
});
const withResult = (bytes) => (config) => (config.tools.query_order_by_id = httpTool(bytes));
const roomy = { context_window: 2_000_000 };

export const cases = {
  small: { title: 'A short question', content: question },
  prompt: { title: '100 KB prompt', content: `${question} ${english(100_000)}` },
  chinese: { title: '100 KB prompt, Chinese', content: `${question} ${chinese(100_000)}` },
  huge: { title: '1 MB prompt', content: `${question} ${english(1_000_000)}`, model: roomy },
  tools: {
    title: '100 tools',
    content: question,
    change(config) {
      for (const name of times(99, (index) => `other_${index}`)) {
        config.tools[name] = httpTool(100);
        config.agents.support.tools.push(name);
      }
    },
  },
  http: { title: 'An HTTP tool', content: question, change: withResult(100) },
  result: { title: '100 KB tool result', content: question, change: withResult(100_000) },
  'huge-result': { title: '1 MB tool result', content: question, change: withResult(1_000_000), model: roomy },
  'cut-result': { title: 'The same, cut to fit the window', content: question, change: withResult(1_000_000) },
  knowledge: {
    title: 'Passages from 2,000 documents',
    content: question,
    change(config) {
      config.knowledge = { policies: {} };
      Object.assign(config.agents.support, { knowledge: ['policies'], retrieval: 'prefetch' });
    },
    async prepare({ call }) {
      const documents = times(2000, (index) => ({ id: `d${index}`, text: `Order rule ${index}. ${english(500)}` }));
      const { statusCode, body } = await call({ path: '/knowledge/policies/documents', body: { documents } });
      if (statusCode !== 200) throw new Error(await body.text());
      await body.dump();
    },
  },
  monitor: { title: 'Monitor files on', content: question, change: (config) => (config.monitor = { enabled: true }) },
};
