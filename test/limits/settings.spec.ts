import { loadSettings } from '../../src/config/settings.js';
import { letters, nested } from './support.js';

// These settings are only read. Nothing is sent to their addresses.
const url = 'http://127.0.0.1/';
const model = (keys: object) => ({ models: { main: { base_url: url, model: 'm', ...keys } } });
const agent = (keys: object) => ({ agents: { main: { instructions: 'Help.', ...keys } } });
const workflow = (keys: object) => ({ agents: { a: { instructions: 'Help.' }, main: keys } });
const tool = (keys: object) => ({ tools: { one: { description: 'Does it.', http: { url }, ...keys } } });
const registered = (register: object) => ({ nacos: { servers: url, register } });
const load = (config: object) => () => loadSettings({ config: { ...model({}), ...config }, env: {} });

it.each<[string, number, (size: number) => object]>([
  ['retries', 10, (retries) => model({ retries })],
  ['batch_size', 256, (batch_size) => model({ embedding: { batch_size } })],
  ['timeout', 24, (days) => agent({ timeout: `${days}d` })],
  ['max_depth', 16, (max_depth) => agent({ max_depth })],
  ['output_retries', 10, (output_retries) => agent({ output_retries })],
  ['max_tool_result_bytes', 8 * 2 ** 20, (max_tool_result_bytes) => agent({ max_tool_result_bytes })],
  ['agents', 64, (length) => ({ agents: { [letters(length)]: { instructions: 'Help.' } } })],
  ['max_rounds', 100, (max_rounds) => workflow({ debate: { agents: ['a', 'a'], max_rounds } })],
  ['concurrency', 1000, (concurrency) => workflow({ graph: { each: { agent: 'a', for_each: '[1]', concurrency } } })],
  ['window', 1000, (window) => tool({ breaker: { rate: 0.5, window } })],
  [
    'max_images',
    4,
    (max_images) => ({
      tools: { one: { builtin: 'generate_image', service: { base_url: url, model: 'm', max_images } } },
    }),
  ],
  ['max_bytes', 256 * 2 ** 20, (max_bytes) => ({ media: { max_bytes } })],
  ['frames', 16, (frames) => ({ media: { video: { frames } } })],
  ['chunk_size', 8192, (chunk_size) => ({ knowledge: { policies: { chunk_size } } })],
  ['max_file_bytes', 256 * 2 ** 20, (max_file_bytes) => ({ knowledge: { policies: { max_file_bytes } } })],
  ['tenant', 128, (length) => ({ auth: { keys: [{ key: letters(32), tenant: letters(length) }] } })],
  ['name', 128, (length) => ({ auth: { keys: [{ key: letters(32), name: letters(length) }] } })],
  ['prefetch', 1000, (prefetch) => ({ rabbitmq: { url: 'amqp://127.0.0.1', prefetch } })],
  ['metadata', 1024, (length) => registered({ metadata: { a: letters(length - 1) } })],
  ['heartbeat', 10_000, (ms) => registered({ heartbeat: `${ms}ms` })],
])('%s can be %d, and one more stops start-up', (setting, most, config) => {
  expect(load(config(most))).not.toThrow();
  expect(load(config(most + 1))).toThrow(setting);
});

it('refuses a configuration that is nested more than 64 levels deep', () => {
  expect(load(model({ params: nested(62) }))).not.toThrow();
  expect(load(model({ params: nested(63) }))).toThrow('more than 64 levels');
});
