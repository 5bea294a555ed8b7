import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AwsClient } from 'aws4fetch';
import { freePort, until } from './redis.js';

export const hasSeaweed = spawnSync('weed', ['version']).status === 0;
if (!hasSeaweed) {
  if (process.env.CI) throw new Error('weed is not on the PATH, and in CI no test may be skipped.');
  process.stderr.write('weed (SeaweedFS) is not on the PATH, so the tests on a real bucket are skipped.\n');
}

/** An S3 server on loopback with two buckets, of which anyone may read `open`. */
export async function startSeaweed() {
  const folder = mkdtempSync(join(tmpdir(), 'seaweed-'));
  const [accessKey, secretKey] = ['test-key', 'test-secret'];
  const identities = [
    { name: 'owner', credentials: [{ accessKey, secretKey }], actions: ['Admin', 'Read', 'List', 'Write'] },
    { name: 'anonymous', actions: ['Read:open', 'List:open'] },
  ];
  writeFileSync(join(folder, 's3.json'), JSON.stringify({ identities }));
  const names = ['s3', 'master', 'volume', 'filer'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  const ports = new Set<number>();
  while (ports.size < names.length) ports.add(await freePort());
  const flags = {
    ...Object.fromEntries([...ports].map((port, at) => [names[at], port])),
    dir: folder,
    ip: '127.0.0.1',
    'ip.bind': '127.0.0.1',
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 64,
    'volume.max': 32,
    'filer.localSocket': join(folder, 'filer.sock'),
    s3: true,
    's3.ip.bind': '127.0.0.1',
    's3.config': join(folder, 's3.json'),
    's3.port.iceberg': 0,
    's3.localSocket': join(folder, 's3.sock'),
  };
  const args = Object.entries(flags).map(([name, value]) => `-${name}=${value}`);
  const server = spawn('weed', ['server', ...args], { cwd: folder, stdio: 'ignore' });
  const exited = once(server, 'exit');
  process.once('exit', () => server.kill('SIGKILL'));

  const endpoint = `http://127.0.0.1:${[...ports][0]}`;
  const client = new AwsClient({ accessKeyId: accessKey, secretAccessKey: secretKey, service: 's3', retries: 0 });
  async function send(method: string, path: string, body?: string) {
    const response = await client.fetch(`${endpoint}/${path.split('/').map(encodeURIComponent).join('/')}`, {
      method,
      body,
    });
    const answer = await response.text();
    if (!response.ok) throw new Error(answer);
    return true;
  }
  // The server refuses writes while it creates a bucket's first volumes.
  const put = (bucket: string, key: string, body: string) => until(() => send('PUT', `${bucket}/${key}`, body));
  const close = async () => {
    server.kill('SIGKILL');
    await exited;
    rmSync(folder, { recursive: true, force: true });
  };
  try {
    for (const bucket of ['docs', 'open']) await until(() => send('PUT', bucket), 90_000);
    await put('open', 'hello.txt', 'Hello');
  } catch (error) {
    await close();
    throw error;
  }
  return { access: { endpoint, access_key_id: accessKey, secret_access_key: secretKey }, send, put, close };
}
