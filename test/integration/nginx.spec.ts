import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, streamedText, until } from '../support/client.js';
import { type Gateway, spawnGateway, temporaryDirectory } from '../support/gateway.js';
import { describeWith, freePort, inRepository, programEnv } from '../support/java.js';
import { chunk, event, openStream, startUpstream, type Upstream } from '../support/upstream.js';

const apiKey = 'a-key-for-the-calls-through-nginx';

describeWith(['nginx'], 'behind nginx with examples/nginx.conf', () => {
  let directory: ReturnType<typeof temporaryDirectory>;
  let upstream: Upstream;
  let gateway: Gateway;
  let nginx: ChildProcess;
  let client: Client;
  const connections = { opened: 0, closed: 0 };

  /** Counts nginx's connections to the gateway, since nginx replaces a closed one without a word. */
  const relay = createServer((socket) => {
    const onward = connect(Number(new URL(gateway.url).port), '127.0.0.1');
    connections.opened++;
    onward.on('close', () => connections.closed++);
    socket.on('error', () => onward.destroy()).pipe(onward);
    onward.on('error', () => socket.destroy()).pipe(socket);
  });

  beforeAll(async () => {
    upstream = await startUpstream();
    const model = { OPENAI_BASE_URL: upstream.url, OPENAI_MODEL: 'scripted', OPENAI_API_KEY: 'none' };
    gateway = await spawnGateway({ env: { ...model, GATEWAY_API_KEY: apiKey } });
    await once(relay.listen(0, '127.0.0.1'), 'listening');
    const port = await freePort();
    const example = readFileSync(inRepository('examples/nginx.conf'), 'utf8')
      .replace(':8080;', `:${(relay.address() as any).port};`)
      .replace(':8000;', `:${port};`)
      // With nothing but proxy_pass, nginx speaks HTTP/1.0 to the gateway, and that is when it would buffer.
      .replace('location / {', `location /defaults/ { proxy_pass ${gateway.url}/; }\n$&`);
    const paths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${name};`);
    const config = `daemon off; pid nginx.pid; events {} http { access_log off; ${paths.join(' ')}\n${example}}`;
    directory = temporaryDirectory();
    // Started by root, nginx's workers run as another user.
    chmodSync(directory.path, 0o755);
    writeFileSync(join(directory.path, 'nginx.conf'), config);
    const args = ['-p', directory.path, '-c', 'nginx.conf', '-e', 'stderr'];
    nginx = spawn('nginx', args, { env: programEnv, stdio: ['ignore', 'ignore', 'inherit'] });
    client = new Client(`http://127.0.0.1:${port}`, { authorization: `Bearer ${apiKey}` });
    await until(() => client.get('/health/ready').catch(() => undefined));
  });

  afterAll(async () => {
    if (nginx?.kill()) await once(nginx, 'exit');
    await gateway?.close();
    await upstream?.close();
    relay.close();
    directory?.remove();
  });

  beforeEach(() => {
    upstream.handler = () => 'Hello.';
  });

  it.each(['/agent/stream', '/defaults/agent/stream'])(
    'delivers each token of %s before the next is sent',
    async (path) => {
      const opened = new Promise<ReturnType<typeof openStream>>((resolve) => {
        upstream.handler = (_body, _request, response) => resolve(openStream(response));
      });
      const stream = await client.stream(path, { content: 'Hi' }, { signal: AbortSignal.timeout(30_000) });
      expect(stream.status).toBe(200);
      const model = await opened;

      let sent = '';
      for (const content of ['One', ' two', '\n\n', '三']) {
        model.write(chunk({ content }));
        sent += content;
        await until(() => streamedText(stream.events) === sent);
      }
      model.end(chunk({}, 'stop') + event('[DONE]'));

      expect(stream.headers.server).toMatch(/^nginx/);
      expect((await stream.done).at(-1)).toMatchObject({ event: 'run.finished', data: { data: { content: sent } } });
    },
  );

  it("reuses a pooled connection that sat idle for longer than Node's default keep-alive", async () => {
    await client.query({ content: 'Before' });
    const before = { ...connections };

    // Node's default is 5 s, to which newer versions add a second.
    await sleep(7000);
    const after = await client.query({ content: 'After' });

    expect(after.status).toBe(200);
    expect(connections).toEqual(before);
  });

  it('passes an id with a slash on as it is', async () => {
    await client.query({ content: 'Hi', session_id: '订单/1 a' });

    const { data } = await client.get(`/sessions/${encodeURIComponent('订单/1 a')}/messages`);

    expect(data.items).toHaveLength(2);
  });
});
