import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { startGateway, temporaryDirectory } from '../support/gateway.js';
import { type Handler, startUpstream } from '../support/upstream.js';

/** A checkout of a2aproject/a2a-tck, with its packages in .venv. */
const kit = process.env.A2A_TCK_DIR;
if (!kit) throw new Error('Set A2A_TCK_DIR to a checkout of the A2A TCK.');

/** Plays the scenario that the latest message names. */
const model: Handler = ({ messages }) => {
  const { content } = messages.at(-1);
  if (content.includes('input-required'))
    return { calls: [{ name: 'ask_user', arguments: { question: 'And then?' } }] };
  return content.includes('artifact-text') ? 'Generated text content' : 'Hello from TCK';
};

/**
 * The kit names its scenario in the message id, which a model never sees, and sends one id with many different
 * messages, which the gateway refuses. So this moves the id into the text, and gives each message its own.
 */
function relabel(body: string) {
  try {
    const call = JSON.parse(body);
    const { message } = call.params;
    if (message.parts[0].text !== undefined) message.parts.push({ text: message.messageId });
    message.messageId &&= randomUUID();
    return JSON.stringify(call);
  } catch {
    return body;
  }
}

async function runKit(rewrite: (body: string) => string) {
  const upstream = await startUpstream(model);
  const gateway = await startGateway({
    config: {
      models: { main: { base_url: upstream.url, model: 'fake' } },
      agents: { assistant: { instructions: 'Help.', tools: ['ask_user'] } },
    },
  });
  const relay = createServer(async (incoming, outgoing) => {
    const body = rewrite(await text(incoming));
    const headers = { ...incoming.headers, 'content-length': Buffer.byteLength(body) };
    const relayed = request(gateway.url + incoming.url, { method: incoming.method, headers }, (reply) =>
      reply.on('error', () => undefined).pipe(outgoing.writeHead(reply.statusCode!, reply.headers)),
    );
    outgoing.on('close', () => outgoing.writableFinished || relayed.destroy());
    relayed.on('error', () => outgoing.destroy()).end(body);
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  const reports = temporaryDirectory();
  const args = [
    ...['-m', 'pytest', 'tests/compatibility', '-m', 'must', '-q', '--tb=line', '--transport=jsonrpc'],
    `--sut-host=http://127.0.0.1:${(relay.address() as AddressInfo).port}`,
    `--junitxml=${join(reports.path, 'report.xml')}`,
    // These listen on every interface before they skip themselves, as the card offers no push notifications.
    ...['-k', 'not TestPushNotificationDelivery'],
  ];
  try {
    const options = { cwd: kit, env: { PATH: process.env.PATH, NO_PROXY: '*', DO_NOT_TRACK: '1' } };
    await new Promise((resolve) => execFile(join(kit!, '.venv/bin/python'), args, options, resolve));
    const cases = readFileSync(join(reports.path, 'report.xml'), 'utf8').split('<testcase ').slice(1);
    const named = (outcome: RegExp) =>
      cases.filter((one) => outcome.test(one)).map((one) => / name="([^"]+)"/.exec(one)![1]);
    const failed = named(/<failure|<error/).sort();
    return { failed, passed: cases.length - failed.length - named(/<skipped/).length };
  } finally {
    relay.close().closeAllConnections();
    await Promise.all([gateway.close(), upstream.close()]);
    reports.remove();
  }
}

const requirement = (id: string) => `test_must_requirement[CORE-${id}-jsonrpc]`;
/** docs/a2a.md says why. */
const known = [
  'test_returns_message_with_text_part[jsonrpc]',
  'test_task_has_data_artifact[jsonrpc]',
  'test_task_has_file_artifact[jsonrpc]',
  'test_task_has_file_url_artifact[jsonrpc]',
  requirement('SEND-003'),
];

describe("the official TCK's mandatory level", () => {
  it('fails only the known cases when each message has an id of its own', async () => {
    expect(await runKit(relabel)).toEqual({ passed: 77, failed: known.toSorted() });
  });

  it('fails only the known cases with its requests as they are', async () => {
    const reusingAnId = ['EXECUTION-MODE-001', 'EXECUTION-MODE-002', 'MULTI-001a', 'MULTI-002a', 'MULTI-003'];
    const failed = [...known, 'test_task_has_text_artifact[jsonrpc]', ...reusingAnId.map(requirement)].sort();
    expect(await runKit((body) => body)).toEqual({ passed: 63, failed });
  });
});
