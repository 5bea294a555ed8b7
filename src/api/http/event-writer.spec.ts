import { once } from 'node:events';
import { createServer, get, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { EventWriter } from './event-writer.js';
import type { Exchange } from './exchange.js';

it('writes nothing of a run that goes on after its stream has ended, while a slow reader catches up', async () => {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const request = get({ host: '127.0.0.1', port: (server.address() as AddressInfo).port, agent: false });
  const responding = once(request, 'response');
  const [, outgoing] = (await once(server, 'request')) as [IncomingMessage, ServerResponse];
  // Nobody listens for these in the gateway, so one would end the process.
  const errors: Error[] = [];
  outgoing.on('error', (error) => errors.push(error));
  const exchange = { outgoing, reply: { getHeaders: () => ({}) }, trace: { traceId: '1' } };
  const writer = new EventWriter(exchange as unknown as Exchange, () => 'a');

  const moreThanSocketsHold = 'z'.repeat(7 * 1024 * 1024);
  writer.end(moreThanSocketsHold);
  writer.schedule();
  await setImmediate();
  const [response] = (await responding) as [IncomingMessage];
  const received = await text(response).catch(() => '');
  server.close();
  expect([received.length, errors]).toEqual([moreThanSocketsHold.length + 1, []]);
});
