import { EventEmitter, once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Webhook } from 'standardwebhooks';
import type { Random } from './random.js';
import type { Tally } from './tally.js';

export const webhookSecret = `whsec_${Buffer.from('only for the chaos run').toString('base64')}`;
export const toolTimeoutMs = 1000;

/** The business behind the tools, and the receiver of webhooks. It pays every refund that it is sent. */
export async function startBackend(random: Random, tally: Tally) {
  const backend = {
    /** The percentage of calls that fail after taking effect. */
    trouble: 0,
    /** Tool calls are not answered while this is pending. */
    gate: Promise.resolve(),
    /** `approvals`: how many had been given for this refund when it was paid. */
    ledger: [] as { id: string; amount: number; approvals: number }[],
    /** The ids of the approvals given, by refund. */
    approvals: new Map<string, Set<string>>(),
    /** The values of `Idempotency-Key`, by note. */
    noteKeys: new Map<string, Set<unknown>>(),
    /** As `eventName` gives them. */
    webhooks: new Set<string>(),
    /** Emits `refund` with the name of the replica that waits for the reply. */
    calls: new EventEmitter(),
  };
  const verifier = new Webhook(webhookSecret);

  function receiveWebhook(request: IncomingMessage, body: string, response: ServerResponse) {
    if (random.percent(backend.trouble)) {
      tally.count('webhooks refused');
      return void response.writeHead(503).end();
    }
    try {
      const { type, data } = verifier.verify(body, request.headers as Record<string, string>) as any;
      backend.webhooks.add(eventName(type, data));
    } catch (error) {
      tally.violation('webhook badly signed', String(error));
    }
    response.end();
  }

  async function serve(request: IncomingMessage, response: ServerResponse) {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    if (request.url === '/hooks') return receiveWebhook(request, body, response);
    const { id, amount } = JSON.parse(body || '{}');
    if (request.url === '/notes') addTo(backend.noteKeys, id, request.headers['idempotency-key']);
    if (request.url === '/refunds') {
      backend.ledger.push({ id, amount, approvals: backend.approvals.get(id)?.size ?? 0 });
      backend.calls.emit('refund', request.headers['x-replica']);
    }
    await sleep(random.between(5, 80));
    await backend.gate;
    if (random.percent(backend.trouble)) {
      const failure = random.pick(['500', '500', 'reset', 'reset', 'too late']);
      tally.count(`backend failures: ${failure}`);
      if (failure === '500') return void response.writeHead(500).end();
      if (failure === 'reset') return void response.socket?.resetAndDestroy();
      await sleep(toolTimeoutMs + 200);
    }
    response.writeHead(200, { 'content-type': 'application/json' }).end('{"done":true}');
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, serve);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(backend, {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  });
}

/** A run that failed and was continued finishes more than once. */
export function eventName(type: string, data: any) {
  return type === 'run.finished' ? `${type} ${data.run_id} ${data.status} ${data.finished_at}` : `${type} ${data.id}`;
}

export function addTo<T>(sets: Map<string, Set<T>>, key: string, value: T) {
  sets.set(key, (sets.get(key) ?? new Set<T>()).add(value));
}
