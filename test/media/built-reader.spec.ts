import { spawnGateway } from '../support/gateway.js';
import { startUpstream } from '../support/upstream.js';
import { inline } from './gallery.js';

test('the built gateway starts its own reader process', async () => {
  const upstream = await startUpstream();
  upstream.handler = () => 'Read.';
  const models = { main: { base_url: upstream.url, model: 'plain' } };
  const gateway = await spawnGateway({ config: { models, agents: { clerk: { instructions: 'Help.' } } } });
  try {
    expect((await gateway.query({ attachments: [inline('Total: 42')] })).status).toBe(200);
    expect(upstream.requests[0].messages[1].content).toContain('Total: 42');
  } finally {
    await gateway.close();
    await upstream.close();
  }
});
