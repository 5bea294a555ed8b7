import { picture } from '../media/gallery.js';
import { startAgent, startService } from './harness.js';

it('attaches the file that an HTTP tool answers with, whatever error_when says of its JSON replies', async () => {
  const chart = await picture();
  const { url } = await startService(
    (_request, response) => void response.setHeader('content-type', 'image/png').end(chart),
  );
  const tool = {
    description: 'Draws.',
    parameters: { type: 'object' },
    http: { method: 'GET', url },
    error_when: 'result.code != 0',
  };
  const { call, gateway } = await startAgent({ chart: tool });
  const { status, text, run } = await call('chart');
  expect([status, text]).toEqual(['ok', expect.stringContaining(`with the id ${run.attachments[0].id}`)]);
  const download = await fetch(gateway.url + run.attachments[0].url);
  expect(chart.equals(Buffer.from(await download.arrayBuffer()))).toBe(true);
});
