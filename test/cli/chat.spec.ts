import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { PassThrough } from 'node:stream';
import fc from 'fast-check';
import { GatewayClient } from '../../src/cli/chat/client.js';
import { Conversation } from '../../src/cli/chat/conversation.js';
import { Terminal } from '../../src/cli/chat/terminal.js';
import { printable, withEscapes } from '../../src/cli/printable.js';
import { Gate, startBackend } from '../support/backend.js';
import { until } from '../support/client.js';
import { startGateway } from '../support/gateway.js';
import { chunk, type Handler, openStream, startUpstream } from '../support/upstream.js';
import { closing, modelAt, project } from './command.js';

const refunding: Handler = ({ messages }) => {
  const { role, content } = messages.at(-1);
  if (role === 'tool') return `Result: ${content}`;
  return content.includes('refund') ? { calls: [{ name: 'refund', arguments: '{"id":9007199254740993}' }] } : 'Hello.';
};

async function start(handler = refunding, auth?: object) {
  const upstream = closing(await startUpstream(handler));
  const backend = closing(await startBackend());
  const refund = {
    description: 'Refund.',
    parameters: { type: 'object', properties: { id: { type: 'integer' } } },
    http: { method: 'POST', url: `${backend.url}/refunds` },
    approval: true,
  };
  const agents = { orders: { instructions: 'Help.', tools: ['refund'], ask_user: true } };
  const config = { models: { main: modelAt(upstream.url) }, tools: { refund }, agents, auth };
  const gateway = closing(await startGateway({ config }));
  const { run } = project({ 'gateway.yaml': config });
  const env = { PORT: new URL(gateway.url).port };
  return {
    upstream,
    backend,
    gateway,
    chat: (input: string, ...args: string[]) => run(['chat', ...args], { env, input }),
  };
}

function atTerminal(url: string) {
  const [stdin, screen] = [0, 1].map(() => Object.assign(new PassThrough(), { isTTY: true }));
  const terminal = closing(new Terminal({ stdin: stdin!, stdout: screen!, stderr: screen! }));
  const client = new GatewayClient({ url });
  let text = '';
  screen!.on('data', (bytes) => (text += bytes));
  return {
    client,
    conversation: new Conversation(client, terminal, { agent: 'orders', session_id: 'one' }),
    type: (line: string) => stdin!.write(`${line}\r`),
    shows: (part: string) => until(() => text.includes(part)),
    text: () => text,
  };
}

describe('chat with piped input', () => {
  it('sends each line as a turn of one session, and prints the answers alone', async () => {
    const { chat, upstream } = await start(({ messages }) => `\x1b]0;title\x07\x1b[2JTurn\r ${messages.length / 2}`);
    expect(await chat('\ufeffHi\r\n\r\nHi')).toEqual({ code: 0, stdout: 'Turn 1\nTurn 2\n', stderr: '' });
    expect(upstream.requests).toHaveLength(2);
  });

  it('shows the exact call, and runs it after a yes', async () => {
    const { chat, backend } = await start();
    const { code, stdout, stderr } = await chat('refund\nYes\n');
    expect({ code, stdout }).toEqual({ code: 0, stdout: 'Result: {"ok":true}\n' });
    expect(stderr).toMatch(/refund needs approval: \{"id":9007199254740993\}.*\[refund: ok\]/s);
    expect(backend.ledger).toHaveLength(1);
  });

  it('decides nothing on another line, and asks again when the session is continued', async () => {
    const { chat, backend, upstream } = await start();
    const first = await chat('refund\nyesterday I ordered\n', '--session', 'one');
    expect(first).toMatchObject({ code: 1, stderr: expect.stringContaining('still waits') });
    const second = await chat('Hi\nn: too much\n', '--session', 'one');
    expect(second).toMatchObject({ code: 0, stdout: expect.stringMatching(/too much.*\nHello\.\n$/) });
    expect(backend.ledger).toEqual([]);
    expect(upstream.requests.at(-1).messages.at(-1).content).toContain('Hi');
  });

  it("answers the agent's question by an option's number", async () => {
    const question = { name: 'ask_user', arguments: { question: 'Which?', options: ['Red', 'Blue'] } };
    const { chat } = await start((body, ...rest) =>
      body.messages.length === 2 ? { calls: [question] } : refunding(body, ...rest),
    );
    expect((await chat('Hi\n2\n')).stdout).toMatch(/^Which\?\n {2}1\. Red\n {2}2\. Blue\nResult: .*Blue/);
  });

  it('stops at a failed turn', async () => {
    const { chat, upstream } = await start(() => ({ status: 401 }));
    expect(await chat('Hi\nMore\n')).toMatchObject({ code: 1, stderr: expect.stringContaining('upstream_rejected') });
    expect(upstream.requests).toHaveLength(1);
  });

  it("uses the file's key for its own gateway only, and names what is wrong", async () => {
    const { chat, gateway } = await start(refunding, { keys: [{ key: 'hunter2' }] });
    expect((await chat('Hi')).stdout).toBe('Hello.\n');
    expect((await chat('Hi', '--url', gateway.url)).stderr).toContain('give a key with --key');
    expect((await chat('Hi', 'order')).stderr).toContain('Did you mean "orders"?');
    expect(await chat('refund\ny\n')).toMatchObject({ code: 1, stderr: expect.stringMatching(/approve.*still waits/) });
    await gateway.close();
    expect(await chat('Hi')).toMatchObject({ code: 3, stderr: expect.stringContaining('agent-gateway serve') });
  });
});

describe('chat at a terminal', () => {
  it('shows text as it comes, and can cancel the run', async () => {
    const { gateway } = await start(
      (_body, _request, response) => void openStream(response, chunk({ content: 'First' })),
    );
    const { conversation, client, shows, text } = atTerminal(gateway.url);
    const sent = conversation.send('Hi');
    await shows('First');
    await client.cancel();
    expect(await sent).toBe(false);
    expect(text()).toContain('run_cancelled');
  });

  it('does not take a line that was typed ahead as an approval', async () => {
    const { gateway, backend } = await start();
    const { conversation, type, shows } = atTerminal(gateway.url);
    type('y');
    const sent = conversation.send('refund');
    await shows('Approve?');
    type('n');
    await sent;
    expect(backend.ledger).toEqual([]);
  });

  it.each(['before', 'after'])('gets its one answer when the connection breaks %s the first event', async (when) => {
    const gate = new Gate();
    const { gateway, upstream } = await start(gate.before('Done.'));
    const sockets: Socket[] = [];
    const proxy = createServer((near) => {
      const far = connect(Number(new URL(gateway.url).port), '127.0.0.1');
      near.pipe(far);
      if (when === 'after' || sockets.length) far.pipe(near);
      sockets.push(
        near.on('error', () => undefined),
        far.on('error', () => undefined),
      );
    });
    const cut = () => sockets.forEach((socket) => socket.destroy());
    closing({ close: () => (cut(), proxy.close()) });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');

    const { conversation, text } = atTerminal(`http://127.0.0.1:${(proxy.address() as AddressInfo).port}`);
    const sent = conversation.send('Hi');
    await gate.reached;
    cut();
    gate.open();
    expect(await sent).toBe(true);
    expect(text()).toBe('Done.\n');
    expect(upstream.requests).toHaveLength(1);
  });
});

it('lets no control character through, and hides none in a call', () => {
  const unit = fc.oneof(fc.constantFrom(...'\x1b\x9b\x07\r\b[]2J;\u202e'), fc.string({ unit: 'binary', maxLength: 1 }));
  const property = fc.property(fc.string({ unit }), (text) => {
    const json = withEscapes(JSON.stringify(text));
    expect(printable(text) + json).not.toMatch(/[^\P{Cc}\t\n]|\u202e/u);
    expect(JSON.parse(printable(json))).toBe(text);
  });
  fc.assert(property, { seed: 1 });
});
