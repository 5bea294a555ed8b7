// The RabbitMQ row's broker, which is the one that the tests start, and its way of asking.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'amqplib';

const [taskQueue, resultQueue] = ['agent.task.queue', 'agent.result.queue'];

/** It keeps off the first of the cores. `config` is the benchmark's configuration with this broker in it. */
export async function startBroker(folder, [first, ...others]) {
  await import('../test/chaos/typescript.mjs');
  const { startRabbitMq } = await import('../test/support/rabbitmq.ts');
  const broker = await startRabbitMq();
  execFileSync('taskset', ['-acp', others.join() || String(first), String(broker.pid)]);
  const config = join(folder, 'rabbitmq.yaml');
  const agent = readFileSync(join(import.meta.dirname, 'gateway.yaml'), 'utf8').replace(
    './',
    `${import.meta.dirname}/`,
  );
  // One task for each of the load's clients, as over HTTP.
  writeFileSync(config, `${agent}\nrabbitmq: { url: '${broker.url}', prefetch: 32 }\n`);
  return { url: broker.url, config, stop: broker.close };
}

/** Tasks are persistent, and so are their results. `ask` resolves to the text of one. */
export async function connectSender(url) {
  const connection = await connect(url, { noDelay: true });
  const channel = await connection.createChannel();
  const waiting = new Map();
  for (const queue of [taskQueue, resultQueue]) await channel.assertQueue(queue);
  const hear = ({ properties, content }) => waiting.get(properties.correlationId)?.(content.toString());
  await channel.consume(resultQueue, hear, { noAck: true });
  return {
    async ask(body) {
      const messageId = randomUUID();
      channel.sendToQueue(taskQueue, Buffer.from(JSON.stringify(body)), { messageId, persistent: true });
      const timer = setTimeout(() => waiting.get(messageId)('no result within 30 s'), 30_000);
      const text = await new Promise((resolve) => waiting.set(messageId, resolve));
      clearTimeout(timer);
      waiting.delete(messageId);
      return text;
    },
    close: () => connection.close(),
  };
}
