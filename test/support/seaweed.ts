import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CreateBucketCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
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
  const credentials = { accessKeyId: accessKey, secretAccessKey: secretKey };
  const client = new S3Client({
    endpoint,
    region: 'us-east-1',
    forcePathStyle: true,
    credentials,
    defaultsMode: 'standard',
  });
  // The server refuses writes while it creates a bucket's first volumes.
  const put = (Bucket: string, Key: string, Body: string) =>
    until(() => client.send(new PutObjectCommand({ Bucket, Key, Body })));
  const close = async () => {
    client.destroy();
    server.kill('SIGKILL');
    await exited;
    rmSync(folder, { recursive: true, force: true });
  };
  try {
    for (const Bucket of ['docs', 'open']) await until(() => client.send(new CreateBucketCommand({ Bucket })), 90_000);
    await put('open', 'hello.txt', 'Hello');
  } catch (error) {
    await close();
    throw error;
  }
  return { access: { endpoint, access_key_id: accessKey, secret_access_key: secretKey }, client, put, close };
}
